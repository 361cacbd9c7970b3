/* The forms in which `rankfit report --all` shows the totals, each in a file of its own. A view
 * that takes a grouping shows that table alone, with all its rows. With 0 it shows what it usually
 * does. The caller checks `out` for errors. */
#pragma once

#include "lib/report/totals/totals.h"

/* Usually the rows by user and partition, then the causes, and the worst users and jobs. */
void rf_totals_write_text(const struct rf_counted_jobs *jobs, unsigned grouping, FILE *out);
/* Usually the rows by user and partition. */
void rf_totals_write_csv(const struct rf_counted_jobs *jobs, unsigned grouping, FILE *out);
/* Usually every table, but of the jobs only the worst. */
json_object *rf_totals_json(const struct rf_counted_jobs *jobs, unsigned grouping);
void rf_totals_write_html(const struct rf_counted_jobs *jobs, FILE *out);
void rf_totals_write_prometheus(const struct rf_counted_jobs *jobs, FILE *out);
