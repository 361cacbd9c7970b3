#include "planner/sizing/holding.h"

#include <stdlib.h>

#include "planner/cluster/node_set.h"

struct holder {
    const struct rf_cluster *cluster;
    const struct rf_job_flags *job_flags;
    const struct rf_offers *chosen;
    const struct rf_plan *plan;
    const uint64_t *allowed;
    uint64_t *excluded;
};

/* Whether Slurm could put the job there although the plan has not counted on it. */
static bool is_stray(const struct holder *holder, const struct rf_offer *offer)
{
    const struct rf_grid *grid = &holder->plan->layout.grid;
    uint32_t cpus = holder->plan->cpus.total / grid->nodes, listed = 0;
    uint64_t memory = (uint64_t)cpus * rf_job_flags_memory_per_cpu(
                                           holder->job_flags, offer->line.default_memory_per_cpu);
    bool partition_is_chosen = false;

    if (offer->line.gpus_per_node < grid->gpus_per_node || offer->line.cpus_per_node < cpus ||
        (offer->shape->most_memory && offer->shape->most_memory < memory))
        return false;
    for (uint32_t i = 0; i < holder->chosen->count; i++) {
        const struct rf_offer *chosen = holder->chosen->items[i];

        if (chosen->shape == offer->shape)
            return false;
        partition_is_chosen |= chosen->partition == offer->partition;
        listed += chosen->partition == offer->partition ? chosen->listed : 0;
    }
    return partition_is_chosen && listed < grid->nodes;
}

/* Returns whether any of the offers is a stray. Without a set, it only looks. */
static bool exclude_strays(const struct holder *holder, const struct rf_offers *offers)
{
    bool found = false;

    for (uint32_t i = 0; i < offers->count; i++) {
        const struct rf_offer *offer = offers->items[i];

        if (!is_stray(holder, offer))
            continue;
        if (!holder->excluded)
            return true;
        found = true;
        for (size_t word = 0; word < rf_node_set_words(holder->cluster); word++)
            holder->excluded[word] |= offer->shape->nodes[word] &
                                      offer->partition->group.nodes[word] &
                                      (holder->allowed ? holder->allowed[word] : UINT64_MAX);
    }
    return found;
}

bool rf_hold_to_offers(const struct rf_demand *demand, const struct rf_supply *supply,
                       const struct rf_offers *chosen, struct rf_proposal *proposal,
                       struct rf_message *error)
{
    struct holder holder = {demand->cluster, demand->job_flags, chosen, &proposal->plan,
                            .allowed = supply->choice.allowed};
    struct rf_text list = rf_text_in(proposal->excluded_nodes, sizeof(proposal->excluded_nodes));
    bool has_slices, has_others;
    uint32_t count;

    for (uint32_t i = 0; i < supply->sliced.count; i++)
        if (supply->sliced.items[i]->listed)
            return rf_refuse(proposal, error,
                             rf_message_of("--nodelist names a node with MIG slices (%s), which "
                                           "NCCL cannot join",
                                           supply->slice_type),
                             rf_message_of("leave it out"));
    if (demand->cluster->is_described ||
        !(exclude_strays(&holder, &supply->usable) || exclude_strays(&holder, &supply->sliced)))
        return true;
    holder.excluded = calloc(rf_node_set_words(demand->cluster), sizeof(uint64_t));
    if (!holder.excluded) {
        proposal->failure = RF_PLAN_NO_MEMORY;
        return false;
    }
    has_others = exclude_strays(&holder, &supply->usable);
    has_slices = exclude_strays(&holder, &supply->sliced);
    count = rf_node_set_count_shared(demand->cluster, holder.excluded, holder.excluded);
    rf_node_set_write(demand->cluster, holder.excluded, &list);
    free(holder.excluded);
    if (list.cut)
        return rf_refuse(proposal, error,
                         rf_message_of("the job would have to exclude %u nodes by name", count),
                         rf_message_of("pick its nodes with --constraint or a GPU type"));
    RF_NOTE(proposal, "the job excludes %u node%s %s%s%s", count, rf_plural(count),
            has_others ? "of other shapes than it is planned for" : "",
            has_others && has_slices ? ", or " : "", has_slices ? "with MIG slices" : "");
    return true;
}
