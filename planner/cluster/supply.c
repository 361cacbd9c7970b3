#include "planner/cluster/supply.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "planner/cluster/node_set.h"
#include "planner/cluster/partitions.h"
#include "planner/request/training.h"

struct gatherer {
    const struct rf_demand *demand;
    struct rf_supply *supply;
    const struct rf_live_partition *partition;
    struct rf_limit limits[RF_LIMITS];
    uint32_t min_nodes;
    uint32_t stored;
};

/* Memory that is counted per CPU limits the CPUs. */
static void limit_by_memory(struct rf_limit *cpus, struct rf_limit memory, uint32_t per_cpu)
{
    if (per_cpu && memory.most != RF_UNSET)
        rf_limit_tighten(cpus, (struct rf_limit){memory.most / per_cpu, memory.kind, memory.name});
}

static void find_limits(struct gatherer *gatherer)
{
    const struct rf_job_flags *flags = gatherer->demand->job_flags;
    const struct rf_partition_settings *settings = &gatherer->partition->settings;
    const char *name = gatherer->partition->group.name;
    struct rf_job_quotas quotas = rf_quotas_find(&gatherer->demand->cluster->accounting, name,
                                                 gatherer->partition->qos, flags);
    uint32_t per_cpu = flags->memory_per_gpu
                           ? 0
                           : rf_job_flags_memory_per_cpu(flags, settings->default_memory_per_cpu);
    struct rf_limit *limits = gatherer->limits;

    limits[RF_LIMIT_NODES] = rf_quotas_limit(&quotas, RF_NODES, false);
    limits[RF_LIMIT_GPUS] = rf_quotas_limit(&quotas, RF_GPUS, false);
    limits[RF_LIMIT_CPUS] = rf_quotas_limit(&quotas, RF_CPUS, false);
    limits[RF_LIMIT_NODE_GPUS] = rf_quotas_limit(&quotas, RF_GPUS, true);
    limits[RF_LIMIT_NODE_CPUS] = rf_quotas_limit(&quotas, RF_CPUS, true);
    rf_limit_tighten(&limits[RF_LIMIT_NODE_CPUS], gatherer->supply->choice.cpus_per_node);
    limit_by_memory(&limits[RF_LIMIT_CPUS], rf_quotas_limit(&quotas, RF_MEMORY, false), per_cpu);
    limit_by_memory(&limits[RF_LIMIT_NODE_CPUS], rf_quotas_limit(&quotas, RF_MEMORY, true),
                    per_cpu);
    if (settings->max_memory_per_node)
        limit_by_memory(
            &limits[RF_LIMIT_NODE_CPUS],
            (struct rf_limit){settings->max_memory_per_node, "MaxMemPerNode of partition ", name},
            per_cpu);
    if (settings->max_nodes && !(quotas.own_qos && quotas.own_qos->overrides_max_nodes))
        rf_limit_tighten(&limits[RF_LIMIT_NODES],
                         (struct rf_limit){settings->max_nodes, "MaxNodes of partition ", name});
    gatherer->min_nodes =
        quotas.own_qos && quotas.own_qos->overrides_min_nodes ? 0 : settings->min_nodes;
}

/* The line for the job's GPU type goes first, then the one without a type, then the node's. */
static const struct rf_partition *policy_for(const struct rf_demand *demand, const char *partition,
                                             const struct rf_shape *shape)
{
    const struct rf_partition *line = rf_site_line(demand->site, partition, demand->gpu_type);

    if (!line)
        line =
            rf_site_line(demand->site, partition, demand->gpu_type[0] ? "" : shape->types[0].name);
    return line ? line : &demand->site->global;
}

static void describe_offer(const struct gatherer *gatherer, uint32_t gpus, struct rf_offer *offer)
{
    const struct rf_partition_settings *settings = &gatherer->partition->settings;
    const struct rf_shape *shape = offer->shape;
    struct rf_partition *line = &offer->line;
    const char *name = gatherer->partition->group.name;
    uint32_t memory_per_gpu = gatherer->demand->job_flags->memory_per_gpu;

    if (memory_per_gpu && shape->most_memory)
        gpus = rf_min(gpus, rf_max(shape->most_memory / memory_per_gpu, 1));
    *line = *policy_for(gatherer->demand, name, shape);
    rf_span_copy((struct rf_span){name, strnlen(name, RF_NAME_SIZE - 1)}, line->name, RF_NAME_SIZE);
    line->cpus_per_node =
        settings->max_cpus_per_node
            ? rf_min(shape->cpus, rf_max(settings->max_cpus_per_node, shape->threads_per_core))
            : shape->cpus;
    line->threads_per_core = shape->threads_per_core;
    line->gpus_per_node = rf_min(rf_min(gpus, RF_MAX_GPUS_PER_NODE),
                                 rf_max(gatherer->limits[RF_LIMIT_NODE_GPUS].most, 1));
    line->even_share = rf_min(line->cpus_per_node / shape->gpus, line->max_cpus_per_gpu);
    line->memory_per_node = shape->least_memory;
    line->exclusive = settings->exclusive;
    line->default_cpus_per_gpu = settings->default_cpus_per_gpu;
    line->default_memory_per_cpu = settings->default_memory_per_cpu;
    line->max_memory_per_cpu = settings->max_memory_per_cpu;
    line->min_nodes = gatherer->min_nodes;
    memcpy(line->limits, gatherer->limits, sizeof(line->limits));
}

static uint32_t gpus_of_type(const struct rf_shape *shape, const char *type)
{
    for (uint32_t i = 0; i < shape->type_count; i++)
        if (strcmp(shape->types[i].name, type) == 0)
            return shape->types[i].count;
    return type[0] || shape->only_by_type ? 0 : shape->gpus;
}

/* The type of some slices that a job with this type could get, or NULL. */
static const char *slices_of(const struct rf_shape *shape, const char *type)
{
    for (uint32_t i = 0; i < shape->type_count; i++)
        if (shape->types[i].is_slice && (!type[0] || strcmp(shape->types[i].name, type) == 0))
            return shape->types[i].name;
    return NULL;
}

/* `choice.spare` holds the partition's nodes that the job may use. */
static uint32_t count_nodes(const struct gatherer *gatherer, const struct rf_shape_count *entry,
                            struct rf_offer *offer)
{
    const struct rf_cluster *cluster = gatherer->demand->cluster;
    const struct rf_node_choice *choice = &gatherer->supply->choice;
    const uint64_t *nodes = entry->shape->nodes;

    offer->listed = 0;
    offer->is_needed = false;
    offer->available = entry->available;
    if (!choice->allowed)
        return entry->nodes;
    offer->available = gatherer->demand->job_flags->reservations
                           ? rf_node_set_count_shared(cluster, nodes, choice->spare)
                           : rf_node_set_count_available(cluster, nodes, choice->spare);
    offer->listed = rf_node_set_count_shared(cluster, nodes, choice->listed);
    offer->is_needed = offer->listed || rf_node_set_count_shared(cluster, nodes, choice->wanted);
    return rf_node_set_count_shared(cluster, nodes, choice->spare);
}

static void add_offers(struct gatherer *gatherer, const char *type)
{
    const struct rf_live_partition *partition = gatherer->partition;
    struct rf_supply *supply = gatherer->supply;

    for (uint32_t i = 0; i < partition->shape_count; i++) {
        const struct rf_shape *shape = partition->shapes[i].shape;
        struct rf_offer *offer = &supply->store[gatherer->stored];
        uint32_t gpus = gpus_of_type(shape, type);
        uint32_t nodes = gpus ? count_nodes(gatherer, &partition->shapes[i], offer) : 0;
        const char *slices = gatherer->demand->whole_gpus ? slices_of(shape, type) : NULL;
        struct rf_offers *offers = slices ? &supply->sliced : &supply->usable;

        if (nodes == 0)
            continue;
        offer->partition = partition;
        offer->shape = shape;
        describe_offer(gatherer, gpus, offer);
        offer->line.nodes = nodes;
        supply->slice_type = slices ? slices : supply->slice_type;
        if (gatherer->stored++ < RF_MAX_OFFERS)
            offers->items[offers->count++] = offer;
        else
            return;
    }
}

bool rf_offer_can_serve(const struct rf_offer *offer, const struct rf_job_flags *flags)
{
    const struct rf_partition *line = &offer->line;
    uint32_t gpus = rf_max(rf_max(flags->gpus_per_node.count, flags->gpus_per_task.count), 1);
    uint32_t cpus = rf_max(rf_max(flags->cpus_per_task, flags->cpus_per_node),
                           rf_product(flags->cpus_per_gpu, gpus));
    uint32_t memory = rf_max(flags->memory_per_node, rf_product(flags->memory_per_gpu, gpus));

    return line->gpus_per_node >= gpus && line->cpus_per_node >= cpus &&
           line->threads_per_core >= flags->threads_per_core &&
           (!offer->shape->most_memory || offer->shape->most_memory >= memory);
}

/* If none of the partition's nodes can serve, all stay, so that planning can say what is amiss. */
static void drop_unfit(struct rf_supply *supply, uint32_t first, const struct rf_job_flags *flags)
{
    struct rf_offers *offers = &supply->usable;
    uint32_t kept = first;

    for (uint32_t i = first; i < offers->count; i++)
        if (rf_offer_can_serve(offers->items[i], flags))
            offers->items[kept++] = offers->items[i];
    supply->has_unfit |= kept > first && kept < offers->count;
    if (kept > first)
        offers->count = kept;
}

/* Returns whether the partition has added a usable offer. */
static bool gather(struct gatherer *gatherer)
{
    const struct rf_demand *demand = gatherer->demand;
    struct rf_supply *supply = gatherer->supply;
    const struct rf_node_choice *choice = &supply->choice;
    uint32_t first = supply->usable.count, stored = gatherer->stored;

    for (size_t i = 0; choice->allowed && i < rf_node_set_words(demand->cluster); i++)
        choice->spare[i] = choice->allowed[i] & gatherer->partition->group.nodes[i];
    find_limits(gatherer);
    add_offers(gatherer, demand->gpu_type);
    /* In rankfit.conf, a line without a type stands for every type that has no line. */
    if (gatherer->stored == stored && demand->cluster->is_described &&
        rf_site_line(demand->site, gatherer->partition->group.name, ""))
        add_offers(gatherer, "");
    drop_unfit(supply, first, demand->job_flags);
    return supply->usable.count > first;
}

static void write_types(const struct rf_live_partition *partition, struct rf_text *text)
{
    for (uint32_t i = 0; i < partition->shape_count && !text->cut; i++) {
        const struct rf_shape *shape = partition->shapes[i].shape;

        for (uint32_t type = 0; type < shape->type_count; type++) {
            uint32_t earlier = 0;

            while (!gpus_of_type(partition->shapes[earlier].shape, shape->types[type].name))
                earlier++;
            if (earlier == i)
                rf_text_add(text, "%s%s", text->length ? ", " : "", shape->types[type].name);
        }
    }
}

/* Sets the cause for which the partition has no offer, and returns the fix. */
static struct rf_message explain(const struct gatherer *gatherer, struct rf_message *cause)
{
    const struct rf_demand *demand = gatherer->demand;
    const struct rf_live_partition *partition = gatherer->partition;
    const struct rf_offers *sliced = &gatherer->supply->sliced;
    const char *name = partition->group.name;
    struct rf_text words = RF_TEXT(200);
    bool has_type = false;

    for (uint32_t i = 0; i < partition->shape_count; i++)
        has_type |= gpus_of_type(partition->shapes[i].shape, demand->gpu_type) > 0;
    if (!partition->shape_count) {
        rf_message_set(cause, "partition %s has no GPUs", name);
        return rf_partitions_suggest(demand->cluster);
    }
    if (!has_type) {
        write_types(partition, &words);
        rf_message_set(cause, "partition %s has no GPUs of type %s", name, demand->gpu_type);
        return rf_message_of("%s%s", words.length ? "use one of: " : "leave the type out",
                             words.data);
    }
    if (sliced->count && sliced->items[sliced->count - 1]->partition == partition) {
        rf_message_set(cause, "NCCL cannot join the MIG slices (%s) of partition %s",
                       gatherer->supply->slice_type, name);
        return rf_message_of("ask for whole GPUs, or use worlds of 1");
    }
    rf_node_choice_write_flags(demand->job_flags, &words);
    rf_message_set(cause, "under %s, partition %s has no node with GPUs for the job", words.data,
                   name);
    return rf_message_of("see sinfo --format='%%P %%N %%G %%f' for its nodes and their features");
}

static bool all_advise(const struct rf_site *site, const struct rf_partitions *partitions)
{
    for (uint32_t i = 0; i < partitions->count; i++) {
        const struct rf_partition *line = rf_site_line(site, partitions->list[i]->group.name, NULL);

        if ((line ? line : &site->global)->mode != RF_MODE_ADVISE)
            return false;
    }
    return partitions->count > 0 || site->global.mode == RF_MODE_ADVISE;
}

/* A job that takes one thread of each core counts cores. So that nodes compare in those, all are
 * given as many threads per core as any has. */
static void even_out_threads(struct rf_offer *offers, uint32_t count)
{
    uint32_t most = 1;

    for (uint32_t i = 0; i < count; i++)
        most = rf_max(most, offers[i].line.threads_per_core);
    for (uint32_t i = 0; i < count; i++) {
        struct rf_partition *line = &offers[i].line;

        line->cpus_per_node =
            rf_min(line->cpus_per_node / line->threads_per_core * most, RF_MAX_CPUS_PER_NODE);
        line->even_share = line->even_share * most / line->threads_per_core;
        line->threads_per_core = most;
    }
}

static bool gather_all(const struct rf_demand *demand, const struct rf_partitions *partitions,
                       struct rf_supply *supply, struct rf_message *error)
{
    struct gatherer gatherer = {.demand = demand, .supply = supply};
    struct rf_message cause = {""}, fix = {""};
    size_t most = 1;

    for (uint32_t i = 0; i < partitions->count; i++)
        most += partitions->list[i]->shape_count;
    supply->store = malloc(rf_min(most, RF_MAX_OFFERS + 1) * sizeof(*supply->store));
    supply->lacked_memory = !supply->store;
    if (!supply->store)
        return false;
    for (uint32_t i = 0; i < partitions->count; i++) {
        gatherer.partition = partitions->list[i];
        supply->hides_nodes |= gatherer.partition->hides_nodes;
        if (!gather(&gatherer) && !cause.text[0])
            fix = explain(&gatherer, &cause);
        if (gatherer.stored > RF_MAX_OFFERS)
            return RF_FAIL(error,
                           "the job may get more than %d shapes of node; narrow them with "
                           "--partition or --constraint",
                           RF_MAX_OFFERS);
    }
    supply->left_out = partitions->left_out.text[0] ? partitions->left_out : cause;
    if (!supply->usable.count)
        return RF_FAIL(error, "%s; %s", cause.text, fix.text);
    if (demand->job_flags->threads_per_core == 1)
        even_out_threads(supply->store, gatherer.stored);
    supply->advise_only = rf_offers_advise(&supply->usable);
    return true;
}

bool rf_supply_find(const struct rf_demand *demand, struct rf_supply *supply,
                    struct rf_message *error)
{
    struct rf_partitions partitions;
    bool found = rf_partitions_find(demand->site, demand->cluster, demand->job_flags,
                                    demand->keeps_tasks, &partitions, error);

    *supply = (struct rf_supply){.advise_only = all_advise(demand->site, &partitions)};
    if (!found)
        return false;
    if (rf_node_choice_make(demand->cluster, demand->job_flags, &supply->choice, error))
        return gather_all(demand, &partitions, supply, error);
    supply->lacked_memory = !error->text[0];
    return false;
}

bool rf_supply_swap_counts(struct rf_supply *supply)
{
    bool differs = false;

    for (uint32_t i = 0; i < supply->usable.count; i++) {
        struct rf_offer *offer = &supply->store[supply->usable.items[i] - supply->store];
        uint32_t nodes = offer->line.nodes;

        differs |= nodes != offer->available;
        offer->line.nodes = offer->available;
        offer->available = nodes;
    }
    return differs;
}

void rf_supply_clear(struct rf_supply *supply)
{
    rf_node_choice_clear(&supply->choice);
    free(supply->store);
}
