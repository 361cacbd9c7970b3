/* The totals of `rankfit report --all`: many jobs summed by user, partition or diagnosis, so that
 * an admin sees where the cluster's GPU-hours are lost, and why. Every table is the same sum under
 * another grouping, and views.h shows them.
 *
 * What a job has lost is what its diagnosis cost. A job counts whole if it began in the period and
 * else not at all, and one that still runs counts up to its latest record. */
#pragma once

#include "lib/report/totals/jobs.h"

/* These can be combined. With none, all jobs are one group. */
enum rf_grouping {
    RF_BY_USER = 1,
    RF_BY_PARTITION = 2,
    RF_BY_DIAGNOSIS = 4,
    RF_BY_JOB = 8
};

/* A sum leaves out the jobs in which its figure was not measured, and is NAN if that is all. */
struct rf_total {
    const struct rf_counted_job *job; /* one of them, for the names that they share */
    size_t jobs, running;
    struct rf_ledger ledger;
    double lost_seconds;
    size_t jobs_with_lost, jobs_with_idle; /* in which those times are known */
    const char *costliest; /* the diagnosis that lost most, or NULL if none lost any */
    double joules;
    size_t metered_jobs;    /* those whose energy is in `joules`, */
    double metered_seconds; /* and their GPU-seconds */
};

struct rf_totals {
    struct rf_total *rows; /* for the caller to free */
    size_t count;
};

/* Those that lost most come first; by user and partition, those that waited most for data. */
struct rf_totals rf_totals_by(const struct rf_counted_jobs *jobs, unsigned grouping);
struct rf_total rf_total_of_all(const struct rf_counted_jobs *jobs);

/* The figures of a total, in the units and under the keys of CSV and JSON. */
enum rf_total_figure {
    RF_TOTAL_GPU_HOURS,
    RF_TOTAL_MEASURED_HOURS,
    RF_TOTAL_DATA_HOURS,
    RF_TOTAL_DATA_SHARE,
    RF_TOTAL_LOST_HOURS,
    RF_TOTAL_IDLE_HOURS,
    RF_TOTAL_KWH, /* NAN unless every job's energy was measured */
    RF_TOTAL_METERED_KWH,
    RF_TOTAL_METERED_HOURS,
    RF_TOTAL_FIGURES
};

extern const char *const rf_total_figure_keys[RF_TOTAL_FIGURES];
struct rf_total_figures {
    double of[RF_TOTAL_FIGURES];
} rf_total_figures(const struct rf_total *total);

/* Says which jobs are missing, in a few sentences. The caller clears them. */
struct rf_strings rf_totals_warnings(const struct rf_counted_jobs *jobs);
/* Says which jobs count. */
struct rf_message rf_totals_period(const struct rf_counted_jobs *jobs, const struct rf_total *all);
