/* The report as text, from its JSON. */
#ifndef RANKFIT_CLI_REPORT_TERMINAL_H
#define RANKFIT_CLI_REPORT_TERMINAL_H

#include "cli/json_values.h"

/* One screen, on standard output. */
void rf_report_print(json_object *report);
/* A few lines, on standard error. `search_folder` is NULL for a job or a run. */
void rf_report_print_summary(json_object *report, const char *search_folder);

#endif
