#include "lib/search/executor.h"

#include <stdlib.h>

#define EXECUTORS(X) X(local) X(slurm_allocation) X(slurm)

#define DECLARE(name) extern const struct rf_executor rf_##name##_executor;
#define ADDRESS(name) &rf_##name##_executor,
#define CHOICE(name) "|" #name

EXECUTORS(DECLARE)
const struct rf_executor *const rf_executors[] = {EXECUTORS(ADDRESS) NULL};
const char *const rf_executor_names = &EXECUTORS(CHOICE)[1];

/* Within a step, which holds the GPUs, a job of one node is no different from a workstation. */
const struct rf_executor *rf_executor_by_default(void)
{
    bool is_whole_job_here = getenv("SLURM_STEP_NUM_TASKS") &&
                             rf_span_is(rf_span_of(getenv("SLURM_JOB_NUM_NODES")), "1");

    return getenv("SLURM_JOB_ID") && !is_whole_job_here ? &rf_slurm_allocation_executor
                                                        : &rf_local_executor;
}
