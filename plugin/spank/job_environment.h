/* The job's variables on a compute node. They are not those of the process, which is slurmstepd or
 * a fork of it until the exec. What is read here is valid until the next change. */
#pragma once

#include <slurm/spank.h>

#include "planner/ranks/variables.h"

static inline char **rf_job_environment(spank_t spank)
{
    char **environment = NULL;

    spank_get_item(spank, S_JOB_ENV, &environment);
    return environment;
}

static inline const char *rf_job_variable(spank_t spank, const char *name)
{
    return rf_environment_value(rf_job_environment(spank), name);
}

/* A `value` of NULL unsets it. */
static inline void rf_job_variable_put(spank_t spank, const char *name, const char *value)
{
    if (value)
        spank_setenv(spank, name, value, 1);
    else
        spank_unsetenv(spank, name);
}
