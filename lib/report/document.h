/* The report as JSON. The terminal's form and the page are made from it. */
#pragma once

#include "lib/records/duty_log.h"
#include "lib/report/diagnosis.h"

enum {
    RF_REPORT_FORMAT = 1
};

json_object *rf_report_of_records(const struct rf_records *records);
json_object *rf_report_of_log(const struct rf_duty_log *log, const char *path);

/* For those two: "epochs", "rungs", "worlds" and "devices"; and one item of "epochs". */
void rf_report_add_lists(const struct rf_records *records, const struct rf_setting *setting,
                         json_object *report);
void rf_report_add_epoch(json_object *epochs, const char *series,
                         const struct rf_epoch_record *epoch);
