/* The few sums from which a diagnosis is made. Those of several worlds can be added. */
#pragma once

#include "lib/report/ledger.h"

/* The rank that the others wait for. */
struct rf_straggler {
    const struct rf_world_record *world; /* NULL if there is none */
    const struct rf_rank_record *rank;
    bool waits_for_data;
    double own_share, others_share; /* of their time, for data if so and else in collectives */
    double lost_seconds;
};

struct rf_signs {
    struct rf_ledger ledger;
    struct rf_straggler straggler;
    /* The rest is of the ranks that load. */
    double rank_count;
    struct rf_training_time trained;
    struct rf_usage usage; /* in steady state */
    double usage_seconds;
    double planned_workers, planned_rank_cpus, observed_workers; /* the most of any rank */
};

struct rf_signs rf_signs_empty(void);
struct rf_signs rf_signs_of_world(const struct rf_world_record *world);
void rf_signs_add(struct rf_signs *sum, const struct rf_signs *part);

/* What the signs come to, per loading rank. NAN where they cannot tell. */
struct rf_shares {
    double seconds;       /* of steady state */
    double data;          /* of steady state */
    double startup;       /* of start-up and steady state together */
    double workers;       /* that are active at a time; 0 if the rank loads by itself */
    double busy, waiting; /* of an active worker's time, or without one of the rank's */
    double own_cpus, used_cpus;
    double bytes_per_second;
};

struct rf_shares rf_shares_of(const struct rf_signs *signs);
