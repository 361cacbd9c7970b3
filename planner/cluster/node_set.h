/* A set of a cluster's nodes has one bit for each, in the order of their names. This reads one from
 * Slurm's lists of hosts, and writes one as such a list. */
#pragma once

#include "planner/cluster/cluster.h"

static inline size_t rf_node_set_words(const struct rf_cluster *cluster)
{
    return cluster->node_count / 64 + 1;
}

static inline void rf_node_set_add(uint64_t *set, uint32_t node)
{
    set[node / 64] |= UINT64_C(1) << node % 64;
}

int rf_node_names_compare(const char *a, const char *b);
/* Whether a range could name both, one after the other. */
bool rf_node_names_are_consecutive(const char *a, const char *b);
uint32_t rf_node_set_count_shared(const struct rf_cluster *cluster, const uint64_t *a,
                                  const uint64_t *b);
/* The same without the cluster's unavailable nodes. */
uint32_t rf_node_set_count_available(const struct rf_cluster *cluster, const uint64_t *a,
                                     const uint64_t *b);
/* Names that the cluster lacks are left for Slurm to refuse. */
void rf_node_set_add_list(const struct rf_cluster *cluster, uint64_t *set, const char *list);
void rf_node_set_write(const struct rf_cluster *cluster, const uint64_t *set, struct rf_text *text);
/* Searches groups that are sorted by name. NULL if there is none. */
const struct rf_node_group *rf_node_group_find(const struct rf_node_group *groups, uint32_t count,
                                               struct rf_span name);
