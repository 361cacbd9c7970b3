/* The report as JSON, which `rankfit report --json` prints and whose keys are public. The
 * terminal's text and the page are made from this document alone, so the three always agree. */
#pragma once

#include "lib/records/duty_log.h"
#include "lib/report/diagnosis.h"

enum {
    RF_REPORT_FORMAT = 1
};

json_object *rf_report_of_records(const struct rf_records *records);
json_object *rf_report_of_log(const struct rf_duty_log *log, const char *path);
/* "still running" or "cut short", for a view; NULL if the job has ended. */
const char *rf_report_state_text(json_object *report);
