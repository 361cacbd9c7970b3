/* A world whose processes outlive its run, so that the next run of the same shape starts warm.
 *
 * Its ranks tell of their ends by events, and then wait for an order; see kept_rank.h. A world is
 * kept only if all of them stay. Otherwise their input is closed, and it ends like any other. */
#pragma once

#include "lib/launch/rank_event.h"
#include "lib/launch/run.h"

void rf_kept_world_take_event(struct rf_world *world, const struct rf_rank_event *event);
/* Whether all its ranks have ended their commands, and wait for the next. */
bool rf_world_waits(const struct rf_world *world);
/* Tells its ranks to end once their commands have. */
void rf_world_let_go(const struct rf_world *world);

/* Gives the run's world the processes that were kept, and those its command. False if there are
 * none. */
bool rf_kept_world_resume(struct rf_run *run, struct rf_world *world);
/* Moves the world's processes to `run->kept` if they wait. */
void rf_kept_world_store(struct rf_run *run);
/* Ends the processes, if there are any, and waits for that. */
void rf_kept_world_end(struct rf_kept_world *kept);
