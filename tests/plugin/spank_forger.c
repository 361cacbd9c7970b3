/* What any user can load in place of our plugin: it sends FORGED_NAME=VALUE from the environment
 * to slurmctld as NAME=VALUE, unchecked. */
#include <slurm/spank.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

SPANK_PLUGIN(forger, 1)

int slurm_spank_init_post_opt(spank_t spank, int count, char **arguments)
{
    static const char prefix[] = "FORGED_";

    (void)count, (void)arguments;
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        char *name;

        if (!equals || strncmp(*entry, prefix, strlen(prefix)) != 0)
            continue;
        name = strndup(*entry, (size_t)(equals - *entry));
        if (name)
            spank_job_control_setenv(spank, name + strlen(prefix), equals + 1, 1);
        free(name);
    }
    return ESPANK_SUCCESS;
}
