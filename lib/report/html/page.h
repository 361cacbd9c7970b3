/* The report as one page that needs no script and no other file. It is made from the report's JSON,
 * and each other file here writes one of its sections. */
#pragma once

#include <json.h>
#include <stdio.h>

/* A field that is missing reads as not measured. The caller checks `out` for errors. */
void rf_report_write_html(json_object *report, FILE *out);
/* A page of a search's results alone, which needs no records. */
void rf_results_write_html(json_object *results, FILE *out);
