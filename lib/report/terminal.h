/* The report as text, from its JSON. */
#pragma once

#include "lib/base/json_values.h"

/* One screen, on standard output. */
void rf_report_print(json_object *report);
/* A few lines, on standard error. `search_folder` is NULL for a job or a run. */
void rf_report_print_summary(json_object *report, const char *search_folder);
