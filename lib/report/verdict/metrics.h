/* The few sums from which a diagnosis is made: where the ranks' time went, what their loaders did
 * meanwhile, and how they ended. Those of several worlds can be added up. A diagnosis that needs a
 * new figure gets it here. */
#pragma once

#include "lib/report/verdict/failure.h"
#include "lib/report/verdict/gpu_use.h"
#include "lib/report/verdict/hang.h"
#include "lib/report/verdict/ledger.h"

/* What is known only of the whole job. NAN where it is not known. */
struct rf_job_metrics {
    struct rf_gpu_use gpus;
    double utilisation;
    /* Shares of the time in steps, in which the GPUs ran no kernel, and their SMs were active. */
    double gpu_rest, sm_activity;
    /* The GPU that ran far less than the others of its world, whose kernels then only wait. */
    const struct rf_device_record *slow_gpu;
    double others_busy_seconds;
    double cpus_per_gpu; /* granted by Slurm */
    double shortfall;
    bool probe_is_off;
    const char *lost_probe;
};

struct rf_job_metrics rf_metrics_of_job(const struct rf_records *records);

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
    double gpus; /* summed over the worlds */
    struct rf_straggler straggler;
    /* In GPU-seconds. While one rank validates or saves, the others wait for it, so their wait
     * counts here and not as an exchange. Nor does the wait for a straggler. */
    double validation, saving, exchange;
    double launching; /* the part of a job's idle time before its first rank */
    /* These two are not added up. */
    struct rf_failure failure;
    struct rf_hang hang;
    /* The rest is of the ranks that load. */
    double rank_count;
    struct rf_training_time trained;
    double settled_data;   /* what the whole training would have waited at the last count */
    struct rf_usage usage; /* in steady state, at that count */
    double usage_seconds;
    /* The most of any rank. The last is what its workers used. */
    double planned_workers, planned_rank_cpus, observed_workers, worker_cpus;
    struct rf_loader_record loader; /* of a rank that met a limit, or else of the most workers */
};

struct rf_metrics rf_metrics_empty(void);
struct rf_metrics rf_metrics_of_world(const struct rf_world_record *world, double gpus_per_rank);
void rf_metrics_add(struct rf_metrics *sum, const struct rf_metrics *part);

/* What the sums come to for one rank that loads. NAN where they cannot tell. */
struct rf_averages {
    double seconds;           /* of steady state */
    double data, collectives; /* of steady state */
    double settled_data;      /* the same, once the loader's count had settled */
    double turnover;          /* the part of `data` in which workers start and end, or 0 */
    double workers;           /* that are active at a time; 0 if the rank loads by itself */
    double busy, waiting;     /* of an active worker's time, or without one of the rank's */
    double own_cpus, used_cpus;
    double own_waiting; /* for a CPU, of the rank's time */
    double own_awake;   /* on a CPU or in wait for one, of its time in steps */
    double bytes_per_second;
};

struct rf_averages rf_averages_of(const struct rf_metrics *metrics);

/* Steady state without the waits for data and in collectives, also of a loop without a loader. */
static inline double rf_seconds_in_steps(const struct rf_training_time *time)
{
    return time->seconds - fmax(time->data, 0) - fmax(time->collectives, 0);
}
