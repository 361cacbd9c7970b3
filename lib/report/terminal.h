/* The report as text for a terminal, made from its JSON. */
#pragma once

#include "lib/base/json_values.h"
#include "lib/base/notify.h"

/* Writes what fits on one screen. */
void rf_report_write_text(json_object *report, FILE *out);
/* Tells an alarm, in two lines. */
void rf_report_tell_verdict(json_object *verdict, rf_notify *tell);
/* Tells the few lines that end a job's output. The last names `rankfit report`, with `folder` if
 * the report is a search's. */
void rf_report_summary(json_object *report, const char *folder, rf_notify *tell);
