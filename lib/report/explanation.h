#pragma once

#include "lib/report/diagnosis.h"

/* Adds "diagnosis", "finding", "evidence", "advice" and "suggested_options", and to the report's
 * "warnings". */
void rf_verdict_describe(const struct rf_verdict *verdict, const struct rf_records *records,
                         json_object *report);

/* Appends a sentence to the array at `key`. */
void rf_report_say(json_object *report, const char *key, const char *format, ...) RF_PRINTF(3);
