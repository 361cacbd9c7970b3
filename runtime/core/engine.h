/*
 * The engine runs the calls of all groups, each group's in order and under a deadline. It keeps a
 * queue of work for each group, and polls the backend for the first in each. Whoever waits advances
 * every group, as a peer may need one to go on before it can answer in another. A background thread
 * does the same while the program computes.
 *
 * Errors from here give the cause alone; the public function adds the call and the group.
 */
#ifndef RANKFIT_ENGINE_H
#define RANKFIT_ENGINE_H

#include "group.h"

/* These give a group its communicator and register it with the engine. After a failed split,
 * `parent` is failed. */
rankfit_status engine_connect(rankfit_group *group, const struct launch *launch);
rankfit_status engine_split(rankfit_group *parent, const struct placement *placement,
                            rankfit_group *child);

/* Lets the group's work end, closes its communicator and forgets the group. */
void engine_close(rankfit_group *group);

/* Returns the newest group of the world, or NULL. */
rankfit_group *engine_newest_group(const struct world *world);

/* Runs a call to its end, or with `work` starts it. */
rankfit_status engine_run(rankfit_group *group, const struct call *call, rankfit_work **work);

/* Gives a work that is already done. */
rankfit_status engine_skip(rankfit_work **work);

/* Fails the group with the thread's error, and returns `status`. */
rankfit_status engine_fail(rankfit_group *group, const struct call *call, rankfit_status status);

/* Makes the cause of the group's failure the thread's error, and returns GROUP_FAILED. */
rankfit_status engine_earlier_failure(const rankfit_group *group);

/* Says that the process now has something of CUDA's or MPI's, which a child must leave alone. */
void engine_watch_for_forks(void);

/* Whether this process was forked after that, and so can use no group and no GPU. */
bool engine_forked(void);

#endif
