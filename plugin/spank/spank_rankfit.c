/* The hooks that Slurm calls. One plugin is loaded by sbatch, srun and salloc as the user, and by
 * slurmstepd as root, so this file only hands each hook on to the module for that place. */
#include <slurm/spank.h>

#include "plugin/spank/client_hooks.h"
#include "plugin/spank/options.h"
#include "plugin/spank/pyxis.h"
#include "plugin/spank/report_closing.h"
#include "plugin/spank/size_warning.h"
#include "plugin/spank/srun_step.h"
#include "plugin/spank/task.h"
#include "plugin/spank/task_monitor.h"

SPANK_PLUGIN(rankfit, 1)

static bool is_client(void)
{
    return spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR;
}

/* On a compute node this hook may not fail: that would drain the node. */
int slurm_spank_init(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    if (is_client() || spank_context() == S_CTX_REMOTE)
        rf_options_register(spank);
    if (is_client())
        rf_client_start(spank);
    if (spank_context() == S_CTX_REMOTE) {
        rf_pyxis_keep_rendezvous(spank);
        rf_task_monitor_init(spank);
    }
    return ESPANK_SUCCESS;
}

int slurm_spank_init_post_opt(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    return !is_client() || rf_client_options_parsed(spank) ? ESPANK_SUCCESS : -1;
}

int slurm_spank_local_user_init(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    rf_size_warning_for_step(spank);
    rf_report_closing_note_step(spank);
    return rf_step_created(spank) ? ESPANK_SUCCESS : -1;
}

/* It runs in the task, as root. */
int slurm_spank_task_init_privileged(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    rf_pyxis_remember_node(spank);
    return ESPANK_SUCCESS;
}

/* It runs in the task, as the user. A failure ends that task alone. */
int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    return rf_task_start(spank) ? ESPANK_SUCCESS : -1;
}

/* This hook and the next run in slurmstepd, as root. A failure here would drain the node. */
int slurm_spank_task_post_fork(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    rf_task_monitor_forked(spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_task_exit(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    rf_task_monitor_ended(spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_exit(spank_t spank, int count, char **arguments)
{
    (void)spank, (void)count, (void)arguments;
    if (is_client())
        rf_report_closing_run();
    return ESPANK_SUCCESS;
}
