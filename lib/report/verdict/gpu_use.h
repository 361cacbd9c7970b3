/* How many of a job's GPUs it put to work, and what NVML saw on them. A rank stands for one GPU,
 * unless NVML shows that the ranks drove more, or left some untouched. What is not known is NAN. */
#pragma once

#include "lib/records/records.h"

/* For so long, a job in which nothing has trained or used a GPU may still be starting. */
#define RF_SECONDS_TO_START 300.0

struct rf_gpu_use {
    double held, used;
    double in_doubt;      /* GPUs that a rank may have driven beside its own; `used` counts them */
    double ranks;         /* the most at a time, while the job trained */
    double gpus_per_rank; /* 1, or more where a process drives several */
    bool is_meant_for_ranks; /* A plan or a launcher gives each rank one GPU. */
    bool may_be_starting;
    double nodes, nodes_used;
    double seconds; /* for which they were held */
    /* These are summed over the GPUs, and known only if they are for each. */
    double watched_seconds, busy_seconds, sm_seconds, joules;
};

struct rf_gpu_use rf_gpu_use_of(const struct rf_records *records);

/* 0 unless it is known that some were never used. */
static inline double rf_unused_gpus(const struct rf_gpu_use *use)
{
    return fmax(use->held - use->used, 0);
}

/* An allocation's time, without its pauses. */
double rf_allocation_seconds(const struct rf_allocation_record *allocation);
