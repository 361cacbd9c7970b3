/* The options of `rankfit plan`: its own, and those flags of sbatch that bear on a plan. */
#pragma once

#include "cli/arguments.h"
#include "planner/request/slurm_flags.h"

enum rf_plan_flag {
    RF_PLAN_CONFIG,
    RF_PLAN_JSON,
    RF_PLAN_JOB_FLAGS /* From here on they follow enum rf_slurm_flag_id. */
};

const struct rf_syntax *rf_plan_syntax(void);
