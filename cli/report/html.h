/* The report as one page that needs no script and no other file. */
#ifndef RANKFIT_CLI_REPORT_HTML_H
#define RANKFIT_CLI_REPORT_HTML_H

#include <json.h>
#include <stdio.h>

/* A field that is missing reads as not measured. The caller checks `out` for errors. */
void rf_report_write_html(json_object *report, FILE *out);

#endif
