/* The few sums from which a diagnosis is made: where the ranks' time went, and what their loaders
 * did meanwhile. Those of several worlds can be added up. A diagnosis that needs a new figure gets
 * it here. */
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

struct rf_metrics {
    struct rf_ledger ledger;
    struct rf_straggler straggler;
    /* The rest is of the ranks that load. */
    double rank_count;
    struct rf_training_time trained;
    struct rf_usage usage; /* in steady state */
    double usage_seconds;
    double planned_workers, planned_rank_cpus, observed_workers; /* the most of any rank */
};

struct rf_metrics rf_metrics_empty(void);
struct rf_metrics rf_metrics_of_world(const struct rf_world_record *world);
void rf_metrics_add(struct rf_metrics *sum, const struct rf_metrics *part);

/* What the sums come to for one rank that loads. NAN where they cannot tell. */
struct rf_averages {
    double seconds;       /* of steady state */
    double data;          /* of steady state */
    double startup;       /* of start-up and steady state together */
    double workers;       /* that are active at a time; 0 if the rank loads by itself */
    double busy, waiting; /* of an active worker's time, or without one of the rank's */
    double own_cpus, used_cpus;
    double bytes_per_second;
};

struct rf_averages rf_averages_of(const struct rf_metrics *metrics);

/* What is known only of the whole job. NAN where it is not known. */
struct rf_job_metrics {
    double utilisation;
    double cpus_per_gpu; /* granted by Slurm */
    double shortfall;
};

struct rf_job_metrics rf_metrics_of_job(const struct rf_records *records);
