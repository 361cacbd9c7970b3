/*
 * Runs the calls of all groups, each group's in order and under a deadline. Whoever waits advances
 * every group, as a peer may need one to go on before it can answer in another.
 *
 * Errors from here give the cause alone; the public function adds the call and the group.
 */
#ifndef RANKFIT_ENGINE_H
#define RANKFIT_ENGINE_H

#include "group.h"

/* These give a group its link and take it in. After a failed split, `parent` is failed. */
rankfit_status engine_connect(rankfit_group *group, const struct launch *launch);
rankfit_status engine_split(rankfit_group *parent, const struct placement *placement,
                            rankfit_group *child);

/* Lets the group's work end, closes its link and lets go of it. */
void engine_close(rankfit_group *group);

/* The newest group of the world, or NULL. */
rankfit_group *engine_newest_group(const struct world *world);

/* Runs a call to its end, or with `work` starts it. */
rankfit_status engine_run(rankfit_group *group, const struct call *call, rankfit_work **work);

/* Gives a work that is already done. */
rankfit_status engine_skip(rankfit_work **work);

/* Fails the group with the thread's error, and returns `status`. */
rankfit_status engine_fail(rankfit_group *group, const struct call *call, rankfit_status status);

rankfit_status engine_earlier_failure(const rankfit_group *group);
bool engine_forked(void);

#endif
