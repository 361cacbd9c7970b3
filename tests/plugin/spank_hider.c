/* Like a site's plugin for a private /tmp: as root, it hides the folder that is its argument from
 * each task. */
#include <sched.h>
#include <slurm/spank.h>
#include <stddef.h>
#include <sys/mount.h>

SPANK_PLUGIN(hider, 1)

int slurm_spank_task_init_privileged(spank_t spank, int count, char **arguments)
{
    (void)spank;
    if (count != 1 || unshare(CLONE_NEWNS) != 0 ||
        mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL) != 0)
        return -1;
    return mount("tmpfs", arguments[0], "tmpfs", 0, NULL);
}
