/* The supply is all that a cluster offers one job: the nodes of its partitions that its flags leave
 * it, and that have GPUs of its type. */
#pragma once

#include "planner/cluster/node_choice.h"
#include "planner/cluster/offers.h"

struct rf_demand {
    const struct rf_site *site;
    const struct rf_cluster *cluster;
    const struct rf_job_flags *job_flags;
    const char *gpu_type;   /* empty for any */
    const char *slice_type; /* for messages: of some slices that the job is kept from, or NULL */
    bool keeps_tasks;
    bool whole_gpus; /* NCCL cannot join MIG slices */
};

struct rf_supply {
    struct rf_offers usable;
    /* Under `whole_gpus`, the nodes on which a job without a type could be given slices. */
    struct rf_offers sliced;
    const char *slice_type; /* of some slices that were passed over, or NULL */
    bool advise_only;       /* of the partitions that the job names, even if none can take it */
    bool hides_nodes;
    bool has_unfit; /* some nodes were left out for the GPUs, CPUs or memory of the flags */
    bool lacked_memory;
    struct rf_message left_out; /* why a listed partition has no offer; empty if all have */
    struct rf_node_choice choice;
    struct rf_offer *store;
};

/* False if nothing is usable. Clear the supply in any case. */
bool rf_supply_find(const struct rf_demand *demand, struct rf_supply *supply,
                    struct rf_message *error);
/* Has the usable offers count only their available nodes, or after that all again. False if that
 * makes no difference. */
bool rf_supply_swap_counts(struct rf_supply *supply);
void rf_supply_clear(struct rf_supply *supply);
/* Whether such a node has what the flags ask of every node. */
bool rf_offer_can_serve(const struct rf_offer *offer, const struct rf_job_flags *job_flags);
