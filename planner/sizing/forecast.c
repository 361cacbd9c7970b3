#include "planner/sizing/forecast.h"

#include <string.h>

#include "lib/base/arithmetic.h"
#include "planner/cluster/supply.h"

static uint32_t cpus_per_core(const struct rf_partition *line, const struct rf_job_flags *job_flags)
{
    return job_flags->threads_per_core ? job_flags->threads_per_core : line->threads_per_core;
}

/* As the job counts them. The offer must be able to serve it. */
static uint32_t node_cpus(const struct rf_partition *line, const struct rf_job_flags *job_flags)
{
    return line->cpus_per_node / (line->threads_per_core / cpus_per_core(line, job_flags));
}

/* Whether the job could run on nodes of this shape alone, given enough of them. */
static bool holds_job(const struct rf_forecast *forecast, const struct rf_job_flags *job_flags)
{
    const struct rf_partition *line = &forecast->offer->line;
    const struct rf_plain_shape *shape = &forecast->shape;
    struct rf_plain_cpus cpus =
        rf_plain_cpus_count(job_flags, line, shape, cpus_per_core(line, job_flags));
    uint32_t memory = forecast->offer->shape->most_memory;

    return rf_product(shape->nodes, shape->most_gpus) >= shape->gpus &&
           shape->most_gpus <= line->gpus_per_node && cpus.fullest <= node_cpus(line, job_flags) &&
           (!memory || rf_product(cpus.fullest / cpus.multiplier, cpus.memory_per_cpu) <= memory);
}

/* Nodes that cannot hold their share of the job count only if it cannot do without them. */
static void keep_holders(struct rf_forecasts *forecasts, uint32_t first,
                         const struct rf_job_flags *job_flags)
{
    struct rf_forecast holders[RF_MAX_OFFERS];
    uint32_t count = 0, needed = 1, listed = 0;
    uint64_t nodes = 0;

    for (uint32_t i = first; i < forecasts->count; i++) {
        const struct rf_forecast *forecast = &forecasts->items[i];

        if (holds_job(forecast, job_flags)) {
            holders[count++] = *forecast;
            nodes += forecast->offer->line.nodes;
            needed = rf_max(needed, forecast->shape.nodes);
            listed += forecast->offer->listed;
        } else if (forecast->offer->is_needed) {
            return;
        }
    }
    if (nodes < needed && count < forecasts->count - first)
        return;
    forecasts->count = first;
    /* Slurm adds to the nodes of --nodelist only if they are too few. */
    for (uint32_t i = 0; i < count; i++)
        if (listed < needed || holders[i].offer->listed)
            forecasts->items[forecasts->count++] = holders[i];
}

/* Slurm passes over a listed partition that is too small. */
static bool has_gpus_for(const struct rf_forecasts *forecasts, uint32_t first)
{
    uint64_t gpus = 0;
    uint32_t needed = UINT32_MAX;

    for (uint32_t i = first; i < forecasts->count; i++) {
        const struct rf_forecast *forecast = &forecasts->items[i];

        gpus += (uint64_t)forecast->offer->line.nodes * forecast->shape.most_gpus;
        needed = rf_min(needed, forecast->shape.gpus);
    }
    return gpus >= needed;
}

bool rf_forecasts_make(const struct rf_offers *offers, const struct rf_job_flags *job_flags,
                       struct rf_forecasts *forecasts, struct rf_partition *tightest,
                       struct rf_message *error)
{
    struct rf_text names = RF_TEXT(200);
    struct rf_offers kept = {0};

    error->text[0] = '\0';
    forecasts->count = 0;
    for (uint32_t i = 0; i < offers->count;) {
        uint32_t first = forecasts->count;

        for (uint32_t end = rf_offers_end_of_partition(offers, i); i < end; i++) {
            struct rf_forecast *forecast = &forecasts->items[forecasts->count];
            const struct rf_partition *line = &offers->items[i]->line;

            forecast->offer = offers->items[i];
            forecasts->count += rf_offer_can_serve(forecast->offer, job_flags) &&
                                rf_plain_shape_find(job_flags, line, node_cpus(line, job_flags),
                                                    &forecast->shape, error);
        }
        keep_holders(forecasts, first, job_flags);
        if (!has_gpus_for(forecasts, first))
            forecasts->count = first;
    }
    for (; kept.count < forecasts->count; kept.count++)
        kept.items[kept.count] = forecasts->items[kept.count].offer;
    if (kept.count) {
        rf_offers_tightest(&kept, tightest);
    } else if (!error->text[0]) {
        rf_offers_write_partitions(offers, &names);
        rf_message_set(error, "partition %s lacks the nodes for its flags; see sinfo --Node --long",
                       names.data);
    }
    return kept.count > 0;
}

/* A job with whole nodes is not raised, so its plan only has to be true of the smallest. */
static bool goes_before(const struct rf_forecast *one, const struct rf_forecast *other,
                        const struct rf_job_flags *job_flags)
{
    return job_flags->exclusive ? one->offer->line.cpus_per_node < other->offer->line.cpus_per_node
                                : one->shape.nodes < other->shape.nodes;
}

bool rf_forecasts_merge(const struct rf_forecasts *forecasts, const struct rf_job_flags *job_flags,
                        struct rf_plain_shape *merged, struct rf_message *error)
{
    const struct rf_forecast *first = forecasts->items;

    for (uint32_t i = 1; i < forecasts->count; i++)
        if (goes_before(&forecasts->items[i], first, job_flags))
            first = &forecasts->items[i];
    *merged = first->shape;
    for (uint32_t i = 0; i < forecasts->count && !job_flags->exclusive; i++) {
        const struct rf_plain_shape *shape = &forecasts->items[i].shape;

        if (shape->gpus != merged->gpus)
            return RF_FAIL(error, RF_OPEN_NODE_COUNT);
        merged->tasks_are_even &=
            shape->tasks_are_even && shape->tasks_per_node == merged->tasks_per_node;
        merged->nodes_if_small = rf_max(merged->nodes_if_small, shape->nodes);
        merged->fewest_gpus = rf_min(merged->fewest_gpus, shape->fewest_gpus);
        merged->most_gpus = rf_max(merged->most_gpus, shape->most_gpus);
        merged->tasks_per_node = rf_max(merged->tasks_per_node, shape->tasks_per_node);
    }
    return true;
}
