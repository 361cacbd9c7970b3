/* This makes a cluster of Slurm's tables. Its time grows with the nodes times the shapes and
 * partitions, so slurmctld does it outside its locks. */
#include "planner/cluster/cluster.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "planner/cluster/node_set.h"
#include "planner/request/nodelist.h"

struct builder {
    struct rf_cluster *cluster;
    const struct rf_cluster_tables *tables;
    struct rf_node_record *nodes; /* in the cluster's order */
    struct rf_shape **shapes;
};

struct feature_of_node {
    struct rf_span name;
    uint32_t node;
};

static void *copy_array(struct rf_cluster *cluster, const void *array, size_t count, size_t size)
{
    void *copy = rf_cluster_allocate(cluster, count, size);

    return copy && count ? memcpy(copy, array, count * size) : copy;
}

static const char *copy_text(struct rf_cluster *cluster, struct rf_span text)
{
    char *copy = rf_cluster_allocate(cluster, text.length + 1, 1);

    if (!copy || !text.length)
        return "";
    return memcpy(copy, text.at, text.length);
}

static uint64_t *create_set(struct rf_cluster *cluster)
{
    return rf_cluster_allocate(cluster, rf_node_set_words(cluster), sizeof(uint64_t));
}

static struct rf_shape shape_of(const struct rf_node_record *node)
{
    uint32_t memory = node->memory > 1 ? node->memory : 0; /* Slurm's 1 stands for unknown. */
    struct rf_shape shape = {
        .cpus = rf_min(node->cpus, RF_MAX_CPUS_PER_NODE),
        .threads_per_core = rf_min(rf_max(node->cpus_per_core, 1), RF_MAX_THREADS_PER_CORE),
        .least_memory = memory,
        .most_memory = memory,
    };
    struct rf_span rest = rf_span_of(node->gres);
    struct rf_gpus entry;

    /* A type has an entry per socket on some nodes: gpu:a100:2(S:0),gpu:a100:2(S:1). */
    while (rf_gpus_next(&rest, RF_GPUS_AMONG_RESOURCES, &entry))
        if (entry.named && entry.count)
            rf_shape_add_gpus(&shape, entry.type, entry.count);
    return shape;
}

/* Nodes that report their own memory differ by a few MiB, and must not each make a shape. */
static bool is_alike(const struct rf_shape *shape, const struct rf_shape *node)
{
    uint32_t least = rf_min(shape->least_memory, node->least_memory);

    if (shape->cpus != node->cpus || shape->threads_per_core != node->threads_per_core ||
        shape->gpus != node->gpus || shape->type_count != node->type_count ||
        rf_max(shape->most_memory, node->most_memory) - least > least / 32)
        return false;
    for (uint32_t i = 0; i < shape->type_count; i++)
        if (shape->types[i].count != node->types[i].count ||
            strcmp(shape->types[i].name, node->types[i].name) != 0)
            return false;
    return true;
}

static void add_to_shapes(struct builder *builder, uint32_t node)
{
    struct rf_cluster *cluster = builder->cluster;
    struct rf_shape own = shape_of(&builder->nodes[node]), *shape = NULL;

    if (own.gpus == 0 || own.cpus < own.threads_per_core)
        return;
    for (uint32_t i = cluster->shape_count; !shape && i-- > 0;)
        if (is_alike(builder->shapes[i], &own))
            shape = builder->shapes[i];
    if (!shape) {
        own.nodes = create_set(cluster);
        shape = copy_array(cluster, &own, 1, sizeof(own));
        if (cluster->lacked_memory)
            return;
        builder->shapes[cluster->shape_count++] = shape;
    }
    shape->least_memory = rf_min(shape->least_memory, own.least_memory);
    shape->most_memory = rf_max(shape->most_memory, own.most_memory);
    rf_node_set_add(shape->nodes, node);
}

static int by_node_name(const void *a, const void *b)
{
    return rf_node_names_compare(((const struct rf_node_record *)a)->name,
                                 ((const struct rf_node_record *)b)->name);
}

static void add_nodes(struct builder *builder)
{
    struct rf_cluster *cluster = builder->cluster;

    qsort(builder->nodes, cluster->node_count, sizeof(*builder->nodes), by_node_name);
    for (uint32_t i = 0; i < cluster->node_count; i++) {
        cluster->node_names[i] = copy_text(cluster, rf_span_of(builder->nodes[i].name));
        if (i && rf_node_names_are_consecutive(builder->nodes[i - 1].name, builder->nodes[i].name))
            rf_node_set_add(cluster->consecutive, i);
        if (builder->nodes[i].is_out)
            rf_node_set_add(cluster->unavailable, i);
        add_to_shapes(builder, i);
    }
}

/* With `pairs` NULL, this only counts them. */
static size_t list_features(const struct builder *builder, struct feature_of_node *pairs)
{
    size_t count = 0;

    for (uint32_t node = 0; node < builder->cluster->node_count; node++) {
        struct rf_span rest = rf_span_of(builder->nodes[node].features), name;

        for (; rest.length && rf_span_next(&rest, ",", &name); count++)
            if (pairs)
                pairs[count] = (struct feature_of_node){name, node};
    }
    return count;
}

static int by_feature(const void *a, const void *b)
{
    return rf_span_compare(((const struct feature_of_node *)a)->name,
                           ((const struct feature_of_node *)b)->name);
}

static void group_by_feature(struct rf_cluster *cluster, struct feature_of_node *pairs,
                             size_t count)
{
    struct rf_node_group *feature = NULL;
    size_t names = 0;

    qsort(pairs, count, sizeof(*pairs), by_feature);
    for (size_t i = 0; i < count; i++)
        names += i == 0 || by_feature(&pairs[i - 1], &pairs[i]) != 0;
    cluster->features = rf_cluster_allocate(cluster, names, sizeof(*cluster->features));
    for (size_t i = 0; i < count && !cluster->lacked_memory; i++) {
        if (!feature || !rf_span_is(pairs[i].name, feature->name)) {
            feature = &cluster->features[cluster->feature_count++];
            *feature =
                (struct rf_node_group){copy_text(cluster, pairs[i].name), create_set(cluster), 0};
        }
        if (feature->nodes)
            rf_node_set_add(feature->nodes, pairs[i].node);
    }
}

static void add_features(struct builder *builder)
{
    struct feature_of_node *pairs = calloc(list_features(builder, NULL) + 1, sizeof(*pairs));

    builder->cluster->lacked_memory |= !pairs;
    if (pairs)
        group_by_feature(builder->cluster, pairs, list_features(builder, pairs));
    free(pairs);
}

static struct rf_node_group group_of(struct rf_cluster *cluster, const char *name,
                                     const char *nodes)
{
    struct rf_node_group group = {copy_text(cluster, rf_span_of(name)), create_set(cluster), 0};

    if (group.nodes)
        rf_node_set_add_list(cluster, group.nodes, nodes);
    return group;
}

static void add_partition(struct builder *builder, const struct rf_partition_record *record)
{
    struct rf_cluster *cluster = builder->cluster;
    struct rf_live_partition *partition = &cluster->partitions[cluster->partition_count++];
    const uint64_t *nodes;

    partition->group = group_of(cluster, record->name, record->nodes);
    partition->qos = copy_text(cluster, rf_span_of(record->qos));
    partition->settings = record->settings;
    partition->shapes =
        rf_cluster_allocate(cluster, cluster->shape_count, sizeof(*partition->shapes));
    if (cluster->lacked_memory)
        return;
    nodes = partition->group.nodes;
    partition->hides_nodes =
        builder->tables->hides_cloud_nodes &&
        rf_node_set_count_shared(cluster, nodes, nodes) < rf_nodelist_count(record->nodes);
    for (uint32_t i = 0; i < cluster->shape_count; i++) {
        uint32_t count = rf_node_set_count_shared(cluster, nodes, builder->shapes[i]->nodes);

        if (count)
            partition->shapes[partition->shape_count++] = (struct rf_shape_count){
                builder->shapes[i], count,
                rf_node_set_count_available(cluster, nodes, builder->shapes[i]->nodes)};
    }
}

static int by_group_name(const void *a, const void *b)
{
    return strcmp(((const struct rf_node_group *)a)->name, ((const struct rf_node_group *)b)->name);
}

static uint64_t cpus_of(const struct builder *builder, const uint64_t *nodes)
{
    uint64_t cpus = 0;

    for (uint32_t i = 0; nodes && i < builder->cluster->node_count; i++)
        cpus += nodes[i / 64] >> i % 64 & 1 ? builder->nodes[i].cpus : 0;
    return cpus;
}

static void add_reservations(const struct builder *builder)
{
    const struct rf_cluster_tables *tables = builder->tables;
    struct rf_cluster *cluster = builder->cluster;

    for (uint32_t i = 0; i < tables->reservation_count; i++) {
        const struct rf_reservation_record *record = &tables->reservations[i];
        uint32_t nodes = rf_nodelist_count(record->nodes);

        cluster->reservations[i] = group_of(cluster, record->name, record->nodes);
        if (nodes == 0)
            cluster->reservations[i].nodes = NULL;
        else if (record->cpus && record->cpus < cpus_of(builder, cluster->reservations[i].nodes))
            cluster->reservations[i].cpus_per_node = rf_max(record->cpus / nodes, 1);
        else if (record->is_active)
            rf_node_set_add_list(cluster, cluster->unavailable, record->nodes);
    }
    cluster->reservation_count = tables->reservation_count;
    qsort(cluster->reservations, cluster->reservation_count, sizeof(*cluster->reservations),
          by_group_name);
}

static void add_accounting(struct rf_cluster *cluster, struct rf_accounting given)
{
    cluster->accounting = given;
    cluster->accounting.qos = copy_array(cluster, given.qos, given.qos_count, sizeof(*given.qos));
    cluster->accounting.associations = copy_array(
        cluster, given.associations, given.association_count, sizeof(*given.associations));
    if (!cluster->lacked_memory)
        rf_accounting_sort(&cluster->accounting);
}

static bool build(struct builder *builder)
{
    const struct rf_cluster_tables *tables = builder->tables;
    struct rf_cluster *cluster = builder->cluster;

    cluster->node_count = tables->node_count;
    builder->shapes = rf_cluster_allocate(cluster, tables->node_count, sizeof(struct rf_shape *));
    cluster->node_names = rf_cluster_allocate(cluster, tables->node_count, sizeof(char *));
    cluster->consecutive = create_set(cluster);
    cluster->unavailable = create_set(cluster);
    cluster->partitions =
        rf_cluster_allocate(cluster, tables->partition_count, sizeof(*cluster->partitions));
    cluster->reservations =
        rf_cluster_allocate(cluster, tables->reservation_count, sizeof(*cluster->reservations));
    if (cluster->lacked_memory)
        return false;
    for (uint32_t i = 0; i < tables->node_count; i++)
        builder->nodes[i] = tables->nodes[i];
    add_nodes(builder);
    add_features(builder);
    add_reservations(builder);
    for (uint32_t i = 0; i < tables->partition_count; i++)
        add_partition(builder, &tables->partitions[i]);
    add_accounting(cluster, tables->accounting);
    return !cluster->lacked_memory;
}

struct rf_cluster *rf_cluster_create(const struct rf_cluster_tables *tables)
{
    struct builder builder = {
        .cluster = calloc(1, sizeof(struct rf_cluster)),
        .tables = tables,
        .nodes = calloc(tables->node_count + 1, sizeof(struct rf_node_record)),
    };

    if (!builder.cluster || !builder.nodes || !build(&builder)) {
        rf_cluster_destroy(builder.cluster);
        builder.cluster = NULL;
    }
    free(builder.nodes);
    return builder.cluster;
}
