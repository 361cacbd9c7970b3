/* Makes a cluster from a few lines, as if Slurm had described it. */
#ifndef RANKFIT_TESTS_PLANNER_SUPPORT_CLUSTER_H
#define RANKFIT_TESTS_PLANNER_SUPPORT_CLUSTER_H

#include "planner/cluster/cluster.h"

/* Nodes that are alike. The record's name is a list of hosts. An array ends with {0}. */
typedef struct rf_node_record node_group;

#define SMALL(names)                                             \
    {                                                            \
        names, "gpu:v100:4", "small,ib", 32, 1, 128 << 10, false \
    }
#define BIG(names)                                                                   \
    {                                                                                \
        names, "gpu:a100:4(S:0),gpu:a100:4(S:1)", "big,ib", 128, 1, 512 << 10, false \
    }
#define SLICED(names)                                                          \
    {                                                                          \
        names, "gpu:h100:2,gpu:h100_1g.10gb:6", "mig", 64, 1, 256 << 10, false \
    }

/* `rest` has all but the nodes. Without partitions, all nodes make up the default one, "gpu".
 * NULL if memory is out. */
struct rf_cluster *cluster_of(const node_group *groups, struct rf_cluster_tables rest);

#endif
