#include "planner/cluster/offers.h"

#include "lib/base/arithmetic.h"

uint32_t rf_offers_end_of_partition(const struct rf_offers *offers, uint32_t first)
{
    uint32_t end = first;

    while (end < offers->count && offers->items[end]->partition == offers->items[first]->partition)
        end++;
    return end;
}

bool rf_offers_narrow(const struct rf_offers *offers, rf_offer_score *score, const void *context,
                      uint32_t least, uint32_t nodes, struct rf_offers *narrowed)
{
    narrowed->count = 0;
    for (uint32_t i = 0; i < offers->count;) {
        uint64_t kept_nodes = 0;

        for (uint32_t end = rf_offers_end_of_partition(offers, i); i < end; i++) {
            if (score(offers->items[i], context) >= least) {
                narrowed->items[narrowed->count++] = offers->items[i];
                kept_nodes += offers->items[i]->line.nodes;
            } else if (offers->items[i]->is_needed) {
                return false;
            }
        }
        if (kept_nodes < nodes)
            return false;
    }
    return true;
}

uint32_t rf_offers_score_below(const struct rf_offers *offers, rf_offer_score *score,
                               const void *context, uint32_t bound)
{
    uint32_t highest = 0;

    for (uint32_t i = 0; i < offers->count; i++) {
        uint32_t own = score(offers->items[i], context);

        highest = own < bound ? rf_max(highest, own) : highest;
    }
    return highest;
}

void rf_offers_keep_best(struct rf_offers *offers, rf_offer_score *score, const void *context,
                         uint32_t enough, uint32_t nodes)
{
    struct rf_offers narrowed;

    for (; enough > 0; enough = rf_offers_score_below(offers, score, context, enough)) {
        if (rf_offers_narrow(offers, score, context, enough, nodes, &narrowed)) {
            *offers = narrowed;
            return;
        }
    }
}

/* For the sizes where 0 means that none is set. */
static uint32_t smaller_size(uint32_t a, uint32_t b)
{
    return a && b ? rf_min(a, b) : rf_max(a, b);
}

static void tighten(struct rf_partition *tightest, const struct rf_partition *line)
{
    tightest->cpus_per_node = rf_min(tightest->cpus_per_node, line->cpus_per_node);
    tightest->gpus_per_node = rf_min(tightest->gpus_per_node, line->gpus_per_node);
    tightest->even_share = rf_min(tightest->even_share, line->even_share);
    tightest->threads_per_core = rf_max(tightest->threads_per_core, line->threads_per_core);
    tightest->max_cpus_per_gpu = rf_min(tightest->max_cpus_per_gpu, line->max_cpus_per_gpu);
    tightest->max_world_size = rf_min(tightest->max_world_size, line->max_world_size);
    tightest->default_workers = rf_min(tightest->default_workers, line->default_workers);
    tightest->exclusive = rf_min(tightest->exclusive, line->exclusive);
    tightest->on_excess = rf_max(tightest->on_excess, line->on_excess);
    tightest->memory_per_node = smaller_size(tightest->memory_per_node, line->memory_per_node);
    tightest->default_cpus_per_gpu =
        rf_max(tightest->default_cpus_per_gpu, line->default_cpus_per_gpu);
    tightest->default_memory_per_cpu =
        rf_max(tightest->default_memory_per_cpu, line->default_memory_per_cpu);
    tightest->max_memory_per_cpu =
        smaller_size(tightest->max_memory_per_cpu, line->max_memory_per_cpu);
    tightest->min_nodes = rf_max(tightest->min_nodes, line->min_nodes);
    for (int i = 0; i < RF_LIMITS; i++)
        rf_limit_tighten(&tightest->limits[i], line->limits[i]);
}

void rf_offers_tightest(const struct rf_offers *offers, struct rf_partition *tightest)
{
    *tightest = offers->items[0]->line;
    tightest->nodes = UINT32_MAX;
    /* A job may span the shapes of one partition, but never two partitions. */
    for (uint32_t i = 0; i < offers->count;) {
        uint64_t nodes = 0;

        for (uint32_t end = rf_offers_end_of_partition(offers, i); i < end; i++) {
            tighten(tightest, &offers->items[i]->line);
            nodes += offers->items[i]->line.nodes;
        }
        tightest->nodes = rf_min(tightest->nodes, rf_saturate(nodes));
    }
    tightest->nodes = rf_min(tightest->nodes, tightest->limits[RF_LIMIT_NODES].most);
}

bool rf_offers_advise(const struct rf_offers *offers)
{
    for (uint32_t i = 0; i < offers->count; i++)
        if (offers->items[i]->line.mode != RF_MODE_ADVISE)
            return false;
    return true;
}

void rf_offers_write_partitions(const struct rf_offers *offers, struct rf_text *text)
{
    for (uint32_t i = 0; i < offers->count; i = rf_offers_end_of_partition(offers, i))
        rf_text_add(text, "%s%s", i ? "," : "", offers->items[i]->line.name);
}
