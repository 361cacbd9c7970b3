/* What the tasks of a step are told in a job of `rankfit sbatch`: the plan, where a world would
 * meet, and what srun's flags have said. It travels in variables that reach them under
 * --export=NONE too.
 *
 * The batch script starts with a context for any step, which serves one that Slurm's own srun
 * makes. The srun of shims.h gives each step one of its own. */
#pragma once

#include "lib/job/step_kind.h"
#include "lib/slurm/allocation.h"
#include "planner/ranks/variables.h"

struct rf_step_context {
    uint32_t job;
    uint32_t release;
    uint32_t start;  /* the job's, in Unix time */
    uint32_t memory; /* MiB on the first node; RF_UNSET if it is not known */
    struct rf_step_wishes wishes;
    uint32_t is_changed; /* `trouble` then is the result of rf_plan_follow_job. */

    bool has_plan, has_launch;
    struct rf_plan plan;
    struct rf_launch launch;
    struct rf_message trouble; /* why a world cannot start */
};

/* For the batch script: what its variables say. */
struct rf_step_context rf_step_context_of_script(void);
/* Starts from the job's own plan, and asks Slurm what has become of the job if that matters to the
 * script, or to a step. `allocation` is for the caller to clear. If Slurm does not answer, the plan
 * is taken to hold, but a world of several nodes cannot start. */
void rf_step_context_ask(struct rf_step_context *context, bool for_step,
                         struct rf_allocation *allocation);
/* If the plan has one world, gives it a port, which this process holds. */
void rf_step_context_meet(struct rf_step_context *context, const struct rf_allocation *allocation);

void rf_step_context_write(const struct rf_step_context *context, struct rf_variables *variables);
/* False unless this process is in the job that its context is of. */
bool rf_step_context_read(struct rf_step_context *context);

/* Has srun run the rankfit command before each task, unless the user has a task prolog. */
void rf_step_context_set_prolog(struct rf_variables *variables, bool is_on);
/* Whether this process is that prolog. */
bool rf_is_task_prolog(void);

/* Drops from this process all that an enclosing job has had from rankfit. */
void rf_step_context_leave_job(void);
