/* Finds out what the user and the site have chosen for a job's report. The plugin, the monitor and
 * the command all ask here, each with the job's variables. */
#pragma once

#include "planner/ranks/variables.h"
#include "planner/request/site.h"

/* The line of rankfit.conf for the partition in `variables`, else its global keys. With no file, or
 * a broken one, the defaults. */
struct rf_partition rf_report_site(const struct rf_variables *variables);
/* Whether any partition has ReportOn=gpu. A new job's own is not known yet. */
bool rf_site_watches_jobs(void);

/* An enum rf_report_mode: `option` if it is one, else the user's variable, else the site's. */
uint32_t rf_report_mode_of(uint32_t option, const struct rf_variables *variables);
