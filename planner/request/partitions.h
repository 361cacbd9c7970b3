/* This finds the partitions that a job may run in, as lines of rankfit.conf. Slurm chooses among
 * them later, so one plan has to suit them all, and is made for their tightest limits. */
#pragma once

#include "planner/request/job_flags.h"
#include "planner/request/site.h"

enum {
    RF_MAX_PARTITION_LINES = 2 * RF_MAX_LISTED_PARTITIONS
};

struct rf_partitions {
    uint32_t count;
    bool advise_only; /* of the partitions that the job names, even if none of them can take it */
    /* In the user's order; the lines of one partition stand together. */
    const struct rf_partition *lines[RF_MAX_PARTITION_LINES];
    struct rf_message left_out; /* why a listed partition is not here; empty if all are */
};

/* Finds the lines of the partitions that the job names, or of the default one. False if none. */
bool rf_partitions_find(const struct rf_site *site, const struct rf_job_flags *job_flags,
                        struct rf_partitions *partitions, struct rf_message *error);
/* For a job whose partition stays Slurm's choice: the lines of rf_partitions_find that have its
 * GPUs. If it names none and the site has no default, another plugin may send it to any. */
bool rf_partitions_find_possible(const struct rf_site *site, const struct rf_job_flags *job_flags,
                                 struct rf_partitions *partitions, struct rf_message *error);
/* A partition such that whatever fits it fits each of these. */
void rf_partitions_tightest(const struct rf_partitions *partitions, struct rf_partition *tightest);
/* Whether all of them have Mode=advise. */
bool rf_partitions_advise(const struct rf_partitions *partitions);
void rf_partitions_write_names(const struct rf_partitions *partitions, struct rf_text *text);
