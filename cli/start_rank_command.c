/* rankfit start-rank SOURCE CPUS =WORD...
 *
 * Becomes one rank: sets its variables, binds it and starts the command below a forwarder. SOURCE
 * is the rank's number, or "srun" or "mpiexec" if that program has put it in the environment. CPUS
 * is a list for each rank of the world, between slashes, or "-". */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "lib/base/allocate.h"
#include "lib/base/say.h"
#include "lib/launch/apptainer.h"
#include "lib/launch/forwarder.h"
#include "lib/launch/placeholders.h"
#include "lib/launch/pyxis.h"
#include "lib/launch/recording.h"
#include "lib/node/binding.h"
#include "lib/node/monitor_start.h"
#include "lib/node/probe_folder.h"
#include "lib/node/process.h"
#include "lib/node/step_binding.h"
#include "planner/ranks/encoding.h"
#include "planner/ranks/rank_environment.h"

enum {
    FIRST_WORD = 3,
    NOT_EXECUTABLE = 126,
    NOT_FOUND = 127
};

static const char *rank_text(const char *source)
{
    if (strcmp(source, "srun") == 0)
        return getenv("SLURM_PROCID");
    if (strcmp(source, "mpiexec") != 0)
        return source;
    return getenv("OMPI_COMM_WORLD_RANK") ? getenv("OMPI_COMM_WORLD_RANK") : getenv("PMI_RANK");
}

static void bind_to_list(const char *lists, uint32_t rank)
{
    struct rf_span rest = rf_span_of(lists), list = rest;
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    char *text;

    for (uint32_t i = 0; i <= rank; i++)
        rf_span_next(&rest, "/", &list);
    text = rf_format("%.*s", (int)list.length, list.at);
    if (cpus && hwloc_bitmap_list_sscanf(cpus, text) == 0)
        rf_bind_to(cpus);
    hwloc_bitmap_free(cpus);
    free(text);
}

/* Returns in a child, unless the rank goes unmeasured. */
static void start_monitor(const struct rf_launch *launch, const struct rf_task *task)
{
    const char *folder = getenv(RF_WORLD_RECORDS_VARIABLE);
    struct rf_monitor_settings watch = rf_monitor_settings_of(&launch->training);
    char self[PATH_MAX], program[PATH_MAX], unused[PATH_MAX];

    if (!folder)
        return;
    setenv(RF_RECORDS_VARIABLE, folder, 1);
    unsetenv(RF_WORLD_RECORDS_VARIABLE);
    rf_monitor_settings_set_task(&watch, launch, task);
    watch.has_folder = true;
    if (!rf_process_program(self) || !rf_monitor_find(self, program))
        return;
    if (rf_pyxis_is_around())
        rf_pyxis_start_monitor(program, &watch);
    else
        rf_monitor_start(program, &watch, environ, unused);
}

int rf_start_rank_command(int argc, char **argv)
{
    char self[PATH_MAX], probe[PATH_MAX];
    struct rf_variables variables;
    struct rf_launch launch;
    struct rf_task task;
    struct rf_message error;
    uint32_t rank;
    bool by_srun;
    int status;

    if (argc <= FIRST_WORD || !rf_launch_decode(getenv(RF_WORLD_LAUNCH_VARIABLE), &launch) ||
        !rf_span_to_count(rf_span_of(rank_text(argv[1])), launch.world_size - 1, &rank))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "start-rank is for rankfit's own use; see rankfit run");
    by_srun = strcmp(argv[1], "srun") == 0;
    task = rf_task_in_block(&launch, rank);

    if (by_srun && launch.bind)
        rf_bind_task(&launch, &task,
                     &(struct rf_step_facts){.task_masks = getenv("SLURM_CPU_BIND_LIST")},
                     getenv("CUDA_VISIBLE_DEVICES"));
    else if (strcmp(argv[2], "-") != 0)
        bind_to_list(argv[2], rank);
    if (rf_pyxis_is_around()) { /* They may be enroot's, and the launch has the user's. */
        unsetenv("MASTER_ADDR");
        unsetenv("MASTER_PORT");
    }
    rf_variables_init(&variables, environ);
    rf_variables_unset(&variables, RF_OWN_STEP_VARIABLE);
    rf_variables_unset(&variables, RF_WORLD_LAUNCH_VARIABLE);
    rf_environment_of_task(&launch, &task, &variables);
    rf_process_program(self);
    rf_environment_guard_task(&launch, &task, "rankfit", rf_probe_folder(self, probe), &variables);
    rf_process_apply(&variables);
    if (!rf_forwarder_start(rank, &error))
        _exit(RF_QUIT(RF_EXIT_FAILED, "%s", error.text));
    start_monitor(&launch, &task);

    for (int i = FIRST_WORD; i < argc; i++)
        argv[i] = rf_placeholders_fill(argv[i] + (argv[i][0] == '='), &launch, rank);
    rf_apptainer_prepare(argv + FIRST_WORD);
    execvp(argv[FIRST_WORD], argv + FIRST_WORD);
    status = errno == ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
    rf_message_set(&error, "cannot start '%.200s': %s", argv[FIRST_WORD], strerror(errno));
    rf_forwarder_cannot_start(&error);
    _exit(RF_QUIT(status, "%s", error.text));
}
