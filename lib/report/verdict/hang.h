/* Tells a training that has stopped from one that is slow. A world hangs if every rank that lives
 * has stood still for far longer than a step, and nothing that it owns is at work: no process, no
 * file and no GPU. Where work cannot be ruled out, there is no hang. */
#pragma once

#include "lib/records/records.h"

struct rf_hang {
    const struct rf_world_record *world; /* NULL if there is none */
    const struct rf_rank_record *rank;   /* the one that the others most likely wait for */
    size_t rank_count;                   /* of those that stand still */
    size_t in_collectives, in_steps;     /* The second are between two batches. */
    double seconds;
    double lost_seconds; /* of GPU time, in all worlds that hang */
};

struct rf_hang rf_hang_of_world(const struct rf_records *records,
                                const struct rf_world_record *world);
/* Of the worlds whose end is the job's, the hang that has cost most. */
struct rf_hang rf_hang_of_job(const struct rf_records *records);
