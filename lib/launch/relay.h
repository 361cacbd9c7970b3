/* Passing a child's output on.
 *
 * Several worlds share one output, so theirs goes on in whole lines, each behind its world's label.
 * A relay can also show each line to a filter, which may shorten it or take it out. */
#pragma once

#include "lib/base/event_loop.h"

struct rf_relay {
    int source; /* A descriptor that does not block, or -1 once it is closed. */
    int target;
    char label[24];
    bool whole_lines; /* Otherwise text passes as it comes, unless a rank's event may be in it. */
    void (*filter)(void *context, struct rf_span *line);
    void (*tap)(void *context, int target, struct rf_span text); /* It sees all that passes. */
    void *context;
    size_t length;
    char *buffer;
};

/* Has the loop pump it, with that context for its filter. */
void rf_relay_watch(struct rf_relay *relay, void *context, struct rf_loop *loop);
/* Passes on what there is to read, and returns false if there was nothing. */
bool rf_relay_pump(struct rf_relay *relay);
/* Passes on the rest, an unfinished line too. */
void rf_relay_close(struct rf_relay *relay);
