/* The process that `rankfit search` is. It owns the search's folder, and advances the search until
 * no try is running.
 *
 * A signal interrupts the search, and its tries are asked to pause. Under a detached executor the
 * jobs advance the search too, and the controller only looks on, so it may leave at any time. */
#pragma once

#include "lib/base/event_loop.h"
#include "lib/search/table.h"

struct rf_controller {
    struct rf_search *search; /* Under a detached executor, each advance replaces it. */
    struct rf_display display;
    struct rf_loop loop;
    uint32_t stop_requests;
    bool has_stopped_tries;
    bool is_machine_at_fault; /* Opening failed, although the file and the folder are sound. */
    double next_advance;
};

struct rf_control_options {
    const char *folder;
    bool prunes;
    bool is_check; /* The folder's earlier contents are then dropped. */
    FILE *screen;  /* for the log and the live table */
    rf_notify *notify;
};

/* Locks the folder, starts the search there or takes it up, and opens its executor. It takes over
 * `definition`. Close the controller after a failure too. */
bool rf_controller_open(struct rf_controller *controller, struct rf_definition *definition,
                        const struct rf_control_options *options, struct rf_message *error);
void rf_controller_close(struct rf_controller *controller);

/* Returns false once the search cannot be carried on from here. */
bool rf_controller_advance(struct rf_controller *controller);
void rf_controller_run(struct rf_controller *controller);

/* Loads a search to look at, and corrects what a killed controller could not write down. */
struct rf_search *rf_search_inspect(const char *folder, struct rf_message *error);
