/* The running cluster, in the terms of rankfit.conf. */
#pragma once

#include "lib/slurm/site_generate.h"
#include "planner/request/site.h"

/* What `rankfit config generate` prints, for the caller to free. NULL after a failure. */
char *rf_config_of_cluster(struct rf_message *error);
/* The same, from answers that the caller has. */
char *rf_config_of_text(const struct rf_cluster_text *cluster, struct rf_message *error);
/* The same, read. */
struct rf_site *rf_site_of_cluster(struct rf_message *error);
