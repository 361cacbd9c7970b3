/* An offer is the nodes of one shape that one partition has for a job, with the policy and the
 * limits that hold there. A plan is made for the tightest of the offers that the job may get, so
 * choosing nodes for it means narrowing a list of them. */
#pragma once

#include "planner/cluster/cluster.h"

struct rf_offer {
    struct rf_partition line; /* Its GPUs are those of the job's type. */
    const struct rf_live_partition *partition;
    const struct rf_shape *shape;
    uint32_t available; /* how many of the nodes are in service, and not reserved for others */
    uint32_t listed;    /* how many of the nodes --nodelist names */
    bool is_needed;     /* the job's flags ask for some of them */
};

/* Those of one partition stand together. */
struct rf_offers {
    uint32_t count;
    const struct rf_offer *items[RF_MAX_OFFERS];
};

typedef uint32_t rf_offer_score(const struct rf_offer *offer, const void *context);

/* The index after the offers of the partition that has the one at `first`. */
uint32_t rf_offers_end_of_partition(const struct rf_offers *offers, uint32_t first);
/* Copies those that score at least `least`. False if that would lose a needed one, or leave some
 * partition with fewer than `nodes`. */
bool rf_offers_narrow(const struct rf_offers *offers, rf_offer_score *score, const void *context,
                      uint32_t least, uint32_t nodes, struct rf_offers *narrowed);
/* The highest score that is under `bound`, or 0. */
uint32_t rf_offers_score_below(const struct rf_offers *offers, rf_offer_score *score,
                               const void *context, uint32_t bound);
/* Keeps those that score `enough`, and as few of the next best as rf_offers_narrow allows. */
void rf_offers_keep_best(struct rf_offers *offers, rf_offer_score *score, const void *context,
                         uint32_t enough, uint32_t nodes);
/* A partition such that whatever fits it fits each of these. There must be one. */
void rf_offers_tightest(const struct rf_offers *offers, struct rf_partition *tightest);
/* Whether all of them have Mode=advise. */
bool rf_offers_advise(const struct rf_offers *offers);
void rf_offers_write_partitions(const struct rf_offers *offers, struct rf_text *text);
