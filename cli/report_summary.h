/* From what the user names to its report. */
#pragma once

#include "lib/base/json_values.h"

/* `subject` is a job's id, a folder or a log; NULL is the user's last job. NULL after an error. */
json_object *rf_report_of(const char *subject, struct rf_message *error);

/* The few lines that end a job's output, on standard error. */
void rf_report_summarise(const char *folder);
