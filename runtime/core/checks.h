/* x */
#ifndef RANKFIT_CHECKS_H
#define RANKFIT_CHECKS_H

#include "error.h"
#include "group.h"

/* The end of a public function. It puts the call and the group before the thread's error, unless
 * `status` is no error, and fails the group if the backend has failed. */
rankfit_status conclude_call(rankfit_group *group, const struct call *call, rankfit_status status);

/* An error unless the group can take a call. */
rankfit_status check_usable(const rankfit_group *group);

/* An error unless `rank` is in the group. `role` is its name in the message. */
rankfit_status check_rank(const rankfit_group *group, const char *role, int rank);

#endif
