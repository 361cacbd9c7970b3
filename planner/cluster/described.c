/* This makes a cluster of the shapes in rankfit.conf, for planning where there is none to ask. Its
 * names point into the site, which must outlive it. */
#include "planner/cluster/cluster.h"

#include <stdlib.h>
#include <string.h>

#include "planner/request/training.h"

static struct rf_live_partition *partition_for(struct rf_cluster *cluster,
                                               const struct rf_site *site,
                                               const struct rf_partition *line)
{
    struct rf_live_partition *partition = cluster->partitions;
    uint32_t lines = 0;

    for (; partition < cluster->partitions + cluster->partition_count; partition++)
        if (strcmp(partition->group.name, line->name) == 0)
            return partition;
    for (uint32_t i = 0; i < site->partition_count; i++)
        lines += strcmp(site->partitions[i].name, line->name) == 0;
    cluster->partition_count++;
    *partition = (struct rf_live_partition){
        .group.name = line->name,
        .qos = "",
        .settings = {.exclusive = line->exclusive,
                     .max_memory_per_cpu = line->max_memory_per_cpu,
                     .default_memory_per_cpu = line->default_memory_per_cpu,
                     .default_cpus_per_gpu = line->default_cpus_per_gpu},
        .shapes = rf_cluster_allocate(cluster, lines, sizeof(*partition->shapes)),
    };
    return partition;
}

static void add_line(struct rf_cluster *cluster, const struct rf_site *site,
                     const struct rf_partition *line)
{
    struct rf_live_partition *partition = partition_for(cluster, site, line);
    struct rf_shape *shape = rf_cluster_allocate(cluster, 1, sizeof(*shape));

    if (cluster->lacked_memory || line->gpus_per_node == 0)
        return;
    *shape = (struct rf_shape){
        .cpus = line->cpus_per_node,
        .threads_per_core = line->threads_per_core,
        .least_memory = line->memory_per_node,
        .most_memory = line->memory_per_node,
        .only_by_type = line->gpu_type[0] && rf_site_line(site, line->name, ""),
    };
    rf_shape_add_gpus(shape, line->gpu_type, line->gpus_per_node);
    partition->shapes[partition->shape_count++] =
        (struct rf_shape_count){shape, line->nodes, line->nodes};
}

struct rf_cluster *rf_cluster_of_site(const struct rf_site *site)
{
    struct rf_cluster *cluster = calloc(1, sizeof(*cluster));

    if (!cluster)
        return NULL;
    cluster->is_described = true;
    cluster->partitions =
        rf_cluster_allocate(cluster, site->partition_count, sizeof(*cluster->partitions));
    for (uint32_t i = 0; i < site->partition_count && !cluster->lacked_memory; i++)
        if (site->partitions[i].gpus_per_node != RF_UNSET)
            add_line(cluster, site, &site->partitions[i]);
    if (!cluster->lacked_memory)
        return cluster;
    rf_cluster_destroy(cluster);
    return NULL;
}
