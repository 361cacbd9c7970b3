/* What `rankfit plan` prints: a plan's arithmetic, its worlds or search, and its plain flags. */
#pragma once

#include "lib/search/search_preview.h"

struct rf_plan_view {
    struct rf_proposal proposal;
    char flags[4 * RF_MAX_NODE_LIST]; /* The sbatch flags that give the same job. */
    bool lacks_cluster;               /* Of the proposal, only the notes are then set. */
    /* Both are NULL unless the request is a search. */
    struct rf_definition *definition;
    struct rf_preview *preview;
};

void rf_plan_print_text(const struct rf_plan_view *view);
void rf_plan_print_json(const struct rf_plan_view *view);
