/* This asks scontrol about the cluster, and reads its answers into the planner's tables. */
#pragma once

#include "planner/cluster/cluster.h"

/* What scontrol shows. A text is NULL if its question failed. */
struct rf_cluster_text {
    char *config, *partitions, *nodes, *reservations;
};

/* A `timeout` of 0 waits as long as scontrol does. Clear the texts, after a failure too. */
bool rf_cluster_ask(struct rf_cluster_text *text, unsigned timeout, struct rf_message *error);
void rf_cluster_text_clear(struct rf_cluster_text *text);
/* Where Slurm enforces limits, this also asks sacctmgr for those of the caller. */
struct rf_cluster *rf_cluster_of_text(const struct rf_cluster_text *text)
    __attribute__((returns_nonnull));
