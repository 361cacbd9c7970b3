#include "planner/cluster/cluster.h"

#include <stdlib.h>
#include <string.h>

struct rf_block {
    struct rf_block *next;
    uint64_t data[];
};

void *rf_cluster_allocate(struct rf_cluster *cluster, size_t count, size_t size)
{
    struct rf_block *block = calloc(1, sizeof(*block) + count * size);

    cluster->lacked_memory |= !block;
    if (!block)
        return NULL;
    block->next = cluster->blocks;
    cluster->blocks = block;
    return block->data;
}

void rf_cluster_destroy(struct rf_cluster *cluster)
{
    while (cluster && cluster->blocks) {
        struct rf_block *block = cluster->blocks;

        cluster->blocks = block->next;
        free(block);
    }
    free(cluster);
}

void rf_shape_add_gpus(struct rf_shape *shape, const char *type, uint32_t count)
{
    uint32_t i = 0;

    shape->gpus += count;
    while (i < shape->type_count && strcmp(shape->types[i].name, type) != 0)
        i++;
    if (!type[0] || i == RF_MAX_GPU_TYPES)
        return;
    rf_span_copy(rf_span_of(type), shape->types[i].name, RF_NAME_SIZE);
    shape->types[i].count += count;
    shape->types[i].is_slice = rf_gpu_type_is_slice(type);
    shape->type_count += i == shape->type_count;
}
