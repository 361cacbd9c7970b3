/* The report as JSON, which `rankfit report --json` prints and whose keys are public. The
 * terminal's text and the page are made from this document alone, so the three always agree. */
#pragma once

#include "lib/records/duty_log.h"
#include "lib/report/verdict/verdict.h"

enum {
    RF_REPORT_FORMAT = 1
};

json_object *rf_report_of_records(const struct rf_records *records);
json_object *rf_report_of_log(const struct rf_duty_log *log, const char *path);
/* "still running" or "cut short", for a view; NULL if the job has ended. */
const char *rf_report_state_text(json_object *report);
/* The GPUs that the job is known never to have used. */
double rf_report_unused_gpus(json_object *report);
/* The duty that a view leads with. Unused GPUs count for it, as 0. */
double rf_report_duty(json_object *report);
