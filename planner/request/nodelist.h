/* This reads Slurm's compressed lists, of node names and of counts per node. Only rf_nodelist_each
 * expands a list, so elsewhere a huge range costs no more than a small one. */
#pragma once

#include "lib/base/text.h"
#include "planner/request/bounds.h"

/* The hosts in a list such as r[1-2]n[08-09],x; 0 if it is malformed. Nothing is expanded. */
uint32_t rf_nodelist_count(const char *list);
/* Host number `index`, in the order written. */
bool rf_nodelist_host(const char *list, uint32_t index, char host[RF_HOST_SIZE]);
/* Visits every host of a list that is not malformed. */
void rf_nodelist_each(const char *list, void (*visit)(void *context, const char *host),
                      void *context);
/* Expands 72(x2),36. False unless that gives exactly `nodes` counts. */
bool rf_counts_per_node(const char *text, uint32_t *counts, uint32_t nodes);
