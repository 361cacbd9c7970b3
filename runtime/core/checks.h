/* A public function that takes a group begins with these checks, and passes its status through
 * conclude_call(), so that all errors have the same form. */
#ifndef RANKFIT_CHECKS_H
#define RANKFIT_CHECKS_H

#include "error.h"
#include "group.h"

/* Returns `status`. If that is an error, it puts the call and the group before the thread's error,
 * and after one from the backend it fails the group. */
rankfit_status conclude_call(rankfit_group *group, const struct call *call, rankfit_status status);

/* Fails unless the group can take a call. */
rankfit_status check_usable(const rankfit_group *group);

/* Fails unless `rank` is in the group. `role` is its name in the message. */
rankfit_status check_rank(const rankfit_group *group, const char *role, int rank);

#endif
