/* The process that `rankfit search` is: it owns the folder, and takes turns until the end. */
#pragma once

#include "lib/search/table.h"

struct rf_controller {
    struct rf_search *search; /* replaced at each turn, if jobs take turns too */
    struct rf_display display;
    uint32_t stop_requests;
    bool has_stopped_tries;
    bool has_left; /* and the jobs go on */
    double next_advance;
};

struct rf_control_options {
    const char *folder;
    bool prunes;
    bool is_check; /* the folder's earlier contents are dropped */
};

/* Locks the folder, starts the search there or takes it up, and opens its executor. It takes over
 * `definition`. Returns an exit status, after printing any error. */
int rf_controller_open(struct rf_controller *controller, struct rf_definition *definition,
                       const struct rf_control_options *options);
void rf_controller_close(struct rf_controller *controller);

/* False once the search cannot be carried on from here. */
bool rf_controller_advance(struct rf_controller *controller);
/* Takes turns until no try is running. */
void rf_controller_run(struct rf_controller *controller);
