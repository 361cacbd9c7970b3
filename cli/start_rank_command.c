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
#include "cli/say.h"
#include "lib/base/allocate.h"
#include "lib/launch/forwarder.h"
#include "lib/launch/gpu_part.h"
#include "lib/launch/placeholders.h"
#include "lib/launch/pyxis.h"
#include "lib/launch/rank_gpu.h"
#include "lib/launch/tap.h"
#include "lib/node/apptainer.h"
#include "lib/node/binding.h"
#include "lib/node/monitor_client.h"
#include "lib/node/probe_folder.h"
#include "lib/node/process.h"
#include "lib/node/rank_setup.h"
#include "planner/ranks/encoding.h"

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

static void bind_to_list(const char *lists, uint32_t rank, struct rf_variables *variables)
{
    struct rf_span rest = rf_span_of(lists), list = rest;
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    char *text;

    for (uint32_t i = 0; i <= rank; i++)
        rf_span_next(&rest, "/", &list);
    text = rf_format("%.*s", (int)list.length, list.at);
    if (cpus && hwloc_bitmap_list_sscanf(cpus, text) == 0)
        rf_bind_rank(cpus, variables);
    hwloc_bitmap_free(cpus);
    free(text);
}

/* A world's ranks on a node share a monitor. The port tells apart two worlds of one folder's name.
 */
static void find_monitor(const struct rf_rank_setup *setup, const char *self,
                         struct rf_variables *variables, struct rf_monitor *monitor)
{
    static char program[PATH_MAX], *const command[] = {program, NULL};
    const char *folder = getenv(RF_WORLD_RECORDS_VARIABLE);

    if (!folder)
        return;
    rf_variables_set_records(variables, folder);
    rf_variables_unset(variables, RF_WORLD_RECORDS_VARIABLE);
    snprintf(monitor->name, sizeof(monitor->name), RF_MONITOR_NAME "-%.48s-%u-%u", basename(folder),
             setup->launch.port, setup->task.node);
    monitor->settings.has_folder = true;
    monitor->settings.speaks =
        monitor->settings.rank == 0 && monitor->settings.report == RF_REPORT_SUMMARY;
    if (rf_monitor_find(self, program))
        monitor->command = rf_pyxis_is_around() ? rf_pyxis_monitor_command : command;
}

int rf_start_rank_command(int argc, char **argv)
{
    char self[PATH_MAX], unused[PATH_MAX];
    struct rf_rank_setup setup = {.by_command = true};
    struct rf_monitor monitor = {.user = geteuid()};
    struct rf_variables variables;
    struct rf_kept_rank kept;
    struct rf_message error;
    bool stays;
    uint32_t rank;
    int status;

    if (argc <= FIRST_WORD || !rf_launch_decode(getenv(RF_WORLD_LAUNCH_VARIABLE), &setup.launch) ||
        !rf_span_to_count(rf_span_of(rank_text(argv[1])), setup.launch.world_size - 1, &rank))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "start-rank is for rankfit's own use; see rankfit run");
    stays = rf_kept_rank_open(&kept, argv, FIRST_WORD);
    setup.task = rf_task_in_block(&setup.launch, rank);
    monitor.settings = rf_monitor_settings_of(&setup.launch.training);
    rf_process_program(self);
    rf_rank_avoid_gpus(rf_launch_ranks_per_node(&setup.launch));
    setup.launch.bind &= !rf_gpu_part_take();
    variables = (struct rf_variables){.inherited = environ};
    if (strcmp(argv[1], "srun") == 0 && setup.launch.bind)
        setup.bind = rf_bind_task;
    else if (strcmp(argv[2], "-") != 0)
        bind_to_list(argv[2], rank, &variables);

    rf_variables_unset(&variables, RF_OWN_STEP_VARIABLE);
    rf_variables_unset(&variables, RF_WORLD_LAUNCH_VARIABLE);
    if (rf_pyxis_is_around()) { /* They may be enroot's, and the launch has the user's. */
        rf_variables_unset(&variables, "MASTER_ADDR");
        rf_variables_unset(&variables, "MASTER_PORT");
    }
    rf_process_apply(&variables);
    rf_rank_set_up(&setup, &variables, &monitor.settings);
    find_monitor(&setup, self, &variables, &monitor);
    rf_process_apply(&variables);
    rf_probe_place(self, &variables);
    rf_process_apply(&variables);
    if (monitor.command)
        rf_monitor_start(&monitor, environ);
    for (int i = FIRST_WORD; i < argc; i++)
        argv[i] = rf_placeholders_fill(argv[i] + (argv[i][0] == '='), &setup.launch, rank);
    if (!rf_forwarder_start(rank, setup.task.local_rank, strcmp(argv[1], "srun") == 0, &monitor,
                            stays ? &kept : NULL, &error))
        _exit(RF_QUIT(RF_EXIT_FAILED, "%s", error.text));
    if (monitor.command)
        rf_monitor_join(&monitor, environ, unused);

    variables = (struct rf_variables){.inherited = environ};
    rf_apptainer_prepare(argv + FIRST_WORD, true, &variables);
    rf_process_apply(&variables);
    rf_rank_sort_output(rank);
    execvp(argv[FIRST_WORD], argv + FIRST_WORD);
    status = errno == ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
    rf_message_set(&error, "cannot start '%.200s': %s", argv[FIRST_WORD], strerror(errno));
    rf_forwarder_cannot_start(&error);
    _exit(RF_QUIT(status, "%s", error.text));
}
