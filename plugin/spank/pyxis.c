#include "plugin/spank/pyxis.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/node/probe_folder.h"
#include "planner/request/request.h"
#include "plugin/protocol.h"
#include "plugin/spank/job_environment.h"
#include "plugin/spank/neighbours.h"
#include "plugin/spank/watching.h"

/* As pyxis's --container-env, which overrides it. */
#define KEPT_NAMES_VARIABLE "PYXIS_CONTAINER_ENV"

enum {
    FOLDER_FLAGS = O_PATH | O_DIRECTORY | O_CLOEXEC,
    /* Above those that shells and scripts choose for themselves. */
    FIRST_SHARED_DESCRIPTOR = 300
};

/* An image may replace any variable. The monitor needs the job's own to start and to find the
 * user's records. A world needs its own address, where enroot's hook for PyTorch would give every
 * step of the job the same. Values are NULL where there is none. */
static struct swapped_variable {
    const char *name;
    bool is_rendezvous; /* in a world, the image's value does not come back */
    char *of_job;
    char *of_image;
} swapped[] = {
    {.name = "HOME"},
    {.name = "XDG_STATE_HOME"},
    {.name = "PATH"},
    {.name = "LD_LIBRARY_PATH"},
    {.name = "LD_PRELOAD"},
    {.name = "MASTER_ADDR", .is_rendezvous = true},
    {.name = "MASTER_PORT", .is_rendezvous = true},
};

static struct {
    bool has_changed_kept_names;
    char *kept_names; /* the user's */
    bool wants_container;
    bool is_in_world;
    int node_root;
    int node_mounts;    /* their namespace, which may have no other holder */
    int container_root; /* open while the task is outside */
    int working_folder;
} task = {.node_root = -1, .node_mounts = -1, .container_root = -1, .working_folder = -1};

static char *copy_of(spank_t spank, const char *name)
{
    const char *value = rf_job_variable(spank, name);

    return value ? strdup(value) : NULL;
}

void rf_pyxis_keep_rendezvous(spank_t spank)
{
    char buffer[PATH_MAX];
    struct rf_text names = rf_text_in(buffer, sizeof(buffer));

    if (!rf_job_variable(spank, RF_LAUNCH_VARIABLE) || !rf_plugin_is_loaded("pyxis"))
        return;
    task.kept_names = copy_of(spank, KEPT_NAMES_VARIABLE);
    rf_text_add(&names, "%s", task.kept_names ? task.kept_names : "");
    for (size_t i = 0; i < RF_COUNT_OF(swapped); i++)
        if (swapped[i].is_rendezvous)
            rf_text_add(&names, "%s%s", names.length ? "," : "", swapped[i].name);
    task.has_changed_kept_names = !names.cut;
    if (task.has_changed_kept_names)
        rf_job_variable_put(spank, KEPT_NAMES_VARIABLE, buffer);
}

/* Slurm looks an option up by its name, among those of all plugins. */
static bool is_given(spank_t spank, char *option, const char *variable)
{
    char *unused;

    return rf_job_variable(spank, variable) ||
           spank_option_getopt(spank, &(struct spank_option){.name = option, .has_arg = 1},
                               &unused) == ESPANK_SUCCESS;
}

void rf_pyxis_remember_node(spank_t spank)
{
    if (task.has_changed_kept_names)
        rf_job_variable_put(spank, KEPT_NAMES_VARIABLE, task.kept_names);
    task.wants_container = rf_step_may_be_measured(spank) && rf_plugin_is_loaded("pyxis") &&
                           (is_given(spank, "container-image", "PYXIS_CONTAINER_IMAGE") ||
                            is_given(spank, "container-name", "PYXIS_CONTAINER_NAME")) &&
                           (rf_job_has_options(spank) || rf_task_is_watched(spank));
    if (!task.wants_container)
        return;
    task.is_in_world = rf_job_variable(spank, RF_LAUNCH_VARIABLE) != NULL;
    task.node_root = open("/", FOLDER_FLAGS);
    task.node_mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < RF_COUNT_OF(swapped); i++)
        swapped[i].of_job = copy_of(spank, swapped[i].name);
}

static void release(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static bool has_other_root(void)
{
    struct stat then, now;

    return fstat(task.node_root, &then) == 0 && stat("/", &now) == 0 &&
           (then.st_dev != now.st_dev || then.st_ino != now.st_ino);
}

static bool change_root(int root)
{
    return fchdir(root) == 0 && chroot(".") == 0;
}

static bool enter_node(struct rf_message *error)
{
    /* That plugin may have hidden files from the job since the node's root was opened. */
    const char *later = rf_later_plugin_with("slurm_spank_task_init_privileged");

    if (later)
        return RF_FAIL(error, "ask your admin to list rankfit after %s in plugstack.conf", later);
    task.container_root = open("/", FOLDER_FLAGS);
    task.working_folder = open(".", FOLDER_FLAGS);
    if (task.container_root >= 0 && task.working_folder >= 0 && change_root(task.node_root)) {
        fcntl(task.node_mounts, F_SETFD, 0); /* for the monitor */
        return true;
    }
    rf_message_set(error,
                   "cannot reach the node's files (%s); ask your admin to list rankfit before "
                   "pyxis in plugstack.conf",
                   strerror(errno));
    (void)!fchdir(task.working_folder);
    release(&task.container_root);
    return false;
}

void rf_pyxis_leave_container(spank_t spank)
{
    struct rf_message error;
    int local = 0;

    spank_get_item(spank, S_TASK_ID, &local);
    if (task.node_root >= 0 && has_other_root() && !enter_node(&error) && local == 0)
        slurm_spank_log("rankfit: tasks in this container are neither bound nor measured: %s",
                        error.text);
    release(&task.node_root);
    for (size_t i = 0; task.container_root >= 0 && i < RF_COUNT_OF(swapped); i++) {
        swapped[i].of_image = copy_of(spank, swapped[i].name);
        rf_job_variable_put(spank, swapped[i].name, swapped[i].of_job);
    }
}

/* By way of its parent, as the probe is known by its folder's name. */
static void share_probe(spank_t spank)
{
    const char *path = rf_job_variable(spank, "PYTHONPATH");
    char parent[PATH_MAX], *shared;

    if (!rf_probe_folder_on(path, parent))
        return;
    *strrchr(parent, '/') = '\0';
    path += strlen(parent);
    rf_pyxis_share_folder(parent);
    if (asprintf(&shared, "%s%s", parent, path) < 0)
        return;
    rf_job_variable_put(spank, "PYTHONPATH", shared);
    free(shared);
}

bool rf_pyxis_return_to_container(spank_t spank)
{
    bool is_back;

    if (task.wants_container)
        share_probe(spank);
    is_back = (task.container_root < 0 || change_root(task.container_root)) &&
              (task.working_folder < 0 || fchdir(task.working_folder) == 0);

    if (!is_back)
        slurm_error("rankfit: the task cannot return to its container: %s", strerror(errno));
    for (size_t i = 0; task.container_root >= 0 && i < RF_COUNT_OF(swapped); i++)
        if (!(swapped[i].is_rendezvous && task.is_in_world &&
              rf_job_variable(spank, swapped[i].name)))
            rf_job_variable_put(spank, swapped[i].name, swapped[i].of_image);
    release(&task.node_mounts);
    release(&task.container_root);
    release(&task.working_folder);
    return is_back;
}

/* Not /proc/self: a launcher closes the descriptor in the ranks that it starts. */
void rf_pyxis_share_folder(char folder[PATH_MAX])
{
    int opened = task.wants_container ? open(folder, FOLDER_FLAGS) : -1;
    int shared = opened < 0 ? -1 : fcntl(opened, F_DUPFD, FIRST_SHARED_DESCRIPTOR);

    if (shared >= 0)
        snprintf(folder, PATH_MAX, "/proc/%d/fd/%d", (int)getpid(), shared);
    release(&opened);
}
