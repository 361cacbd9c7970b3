/* The options of `rankfit report`, and the parts of the command that act on them. Each part
 * returns the exit status, and gets only options that go together. */
#pragma once

#include "cli/arguments.h"

#define RF_GROUPINGS "user|partition|cause|job"

enum {
    FLAG_JSON,
    FLAG_HTML,
    FLAG_MIN_DUTY,
    FLAG_WATCH,
    FLAG_ALL,
    FLAG_SINCE,
    FLAG_BY,
    FLAG_CSV,
    FLAG_PROMETHEUS
};

int rf_report_job(const struct rf_arguments *arguments);
int rf_report_watch(const struct rf_arguments *arguments);
int rf_report_totals(const struct rf_arguments *arguments);
