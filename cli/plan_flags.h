/* The flags of `rankfit plan`: its own, and those of sbatch that bear on a plan. */
#pragma once

#include "cli/arguments.h"
#include "planner/request/job_flags.h"

enum rf_plan_flag {
    RF_PLAN_CONFIG,
    RF_PLAN_JSON,
    RF_PLAN_PARTITION,
    RF_PLAN_NODES,
    RF_PLAN_TASKS,
    RF_PLAN_TASKS_PER_NODE,
    RF_PLAN_TASKS_PER_GPU,
    RF_PLAN_GRES,
    RF_PLAN_GPUS,
    RF_PLAN_GPUS_PER_NODE,
    RF_PLAN_GPUS_PER_TASK,
    RF_PLAN_CPUS_PER_TASK,
    RF_PLAN_CPUS_PER_GPU,
    RF_PLAN_MIN_CPUS,
    RF_PLAN_THREADS_PER_CORE,
    RF_PLAN_HINT,
    RF_PLAN_EXCLUSIVE,
    RF_PLAN_MEMORY,
    RF_PLAN_MEMORY_PER_CPU,
    RF_PLAN_MEMORY_PER_GPU,
    RF_PLAN_FLAG_COUNT,
};

extern const struct rf_syntax rf_plan_syntax;

bool rf_plan_flags_read(const struct rf_arguments *arguments, struct rf_job_flags *job_flags,
                        struct rf_message *error);
