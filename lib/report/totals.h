/* The totals of `rankfit report --all`: the ledgers of many jobs, summed by user and partition, so
 * that an admin sees who loses most GPU-hours to waiting for data. */
#pragma once

#include "lib/report/ledger.h"

struct rf_totals {
    double since;
    struct rf_total {
        char *user, *partition;
        size_t jobs;
        struct rf_ledger ledger;
    } * rows; /* Those that lost most come first. */
    size_t count;
    bool is_partial; /* The caller may not read some users' records. */
};

/* Sums the jobs that began at `since` or later. */
struct rf_totals rf_totals_collect(double since);
void rf_totals_clear(struct rf_totals *totals);

void rf_totals_write_table(const struct rf_totals *totals, FILE *out);
void rf_totals_write_csv(const struct rf_totals *totals, FILE *out);
json_object *rf_totals_json(const struct rf_totals *totals);
