/* Removes the caller's old records. A job's folder stays, with its summary, from which its report,
 * the totals and --dp-workers=auto go on working. No link is followed, and whatever else the user
 * has put into that folder is left there. */
#pragma once

#include "lib/base/string_list.h"

enum rf_pruning_outcome {
    RF_PRUNED,
    RF_KEPT_RUNNING,    /* or waiting to run again */
    RF_KEPT_UNKNOWN,    /* It may be either, and Slurm does not answer. */
    RF_KEPT_FOR_SEARCH, /* whose report is made from the records of all its jobs */
    RF_KEPT_ELSEWHERE,  /* Whoever sets XDG_STATE_HOME expects no loss outside it. */
    RF_PRUNING_OUTCOMES
};

struct rf_pruning {
    size_t jobs[RF_PRUNING_OUTCOMES]; /* of those that are old enough and have records */
    uint64_t bytes;                   /* of the pruned records */
    struct rf_strings pruned;         /* their folders */
    struct rf_strings failures;       /* a line for each job that could not be pruned */
};

/* Prunes the jobs whose last record was written before that time. A dry run writes nothing. */
struct rf_pruning rf_prune(double before, bool is_dry_run);
void rf_pruning_clear(struct rf_pruning *pruning);
