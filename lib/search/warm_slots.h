/* Slots whose try has ended with its world kept, so that the next try of that size starts warm.
 *
 * The process that ran the try stays too, and waits on a socket for the controller to name the next
 * attempt. The pool counts such a slot's GPUs as free. Before they go to any other try, it ends the
 * warm slots on that try's nodes. A try that follows a failure is always a cold one. */
#pragma once

#include "lib/base/event_loop.h"
#include "lib/search/slots.h"

/* Fills the slot in, and takes its GPUs, if a warm one suits its attempt. A slot that has its
 * place on a shared GPU already takes only the warm one of that place. */
bool rf_warm_take(struct rf_slot *slot);
/* Ends those that lie on the slot's nodes, or all with NULL, and waits for that. */
void rf_warm_end(const struct rf_slot *slot);
/* Starts the try if its slot is warm. Otherwise it readies the slot for a new process. */
bool rf_warm_start(struct rf_slot *slot);
/* In that process, this runs the slot's try and all that follow it. */
bool rf_warm_run(const struct rf_slot *slot, struct rf_try_resources resources);

/* Whether the slot's try has ended, and its process waits for another. */
bool rf_warm_is_waiting(const struct rf_slot *slot);
/* Call it before a slot is released. It takes what it needs out of one whose process waits. */
void rf_warm_keep(struct rf_slot *slot, bool is_waiting);
void rf_warm_count(struct rf_capacity *capacity);

/* Such a try's end is no child's, so the controller has to be woken for it. */
void rf_warm_watch(struct rf_loop *loop);
bool rf_warm_has_news(void);
