/* Describes the running cluster in the terms of rankfit.conf. Each partition gets a line for each
 * type of GPU, with the shape of the smallest node that has it. `rankfit config generate` prints
 * that text, and the doctor compares the admin's file with it. */
#pragma once

#include "planner/request/site.h"

/* What scontrol shows. A text is NULL if its question failed. */
struct rf_cluster_text {
    char *config, *partitions, *nodes;
};

/* A `timeout` of 0 waits as long as scontrol does. Clear the texts, after a failure too. */
bool rf_cluster_ask(struct rf_cluster_text *cluster, unsigned timeout, struct rf_message *error);
void rf_cluster_text_clear(struct rf_cluster_text *cluster);

struct rf_generated_site {
    char *text; /* for the caller to free; NULL after a failure */
    uint32_t line_count;
    bool nodes_differ[RF_MAX_SITE_LINES]; /* by partition line */
};

struct rf_generated_site rf_site_generate(const struct rf_cluster_text *cluster,
                                          struct rf_message *error);
/* These ask the cluster, and give that text or the site that it describes, or else NULL. */
char *rf_site_text_of_cluster(struct rf_message *error);
struct rf_site *rf_site_of_cluster(struct rf_message *error);
