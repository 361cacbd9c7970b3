/* The library's own small messages start and end on the host. These functions stage them through
 * buffers that the backend can send, and that a failed MPI call may hold on to, as it must not to
 * the caller's stack. On a GPU the copies and the transfer are queued together, so the host waits
 * once. */
#ifndef RANKFIT_STAGING_H
#define RANKFIT_STAGING_H

#include "group.h"

/* Runs a call whose buffers are on the host to its end. Device backends stage it whole. */
rankfit_status run_on_host_buffers(rankfit_group *group, const struct call *call);

/* Like engine_run(), for a call whose input is on the host. Once it has ended, its output is at the
 * start of staging->host. Until then `staging` cannot be used again. */
rankfit_status staging_run(rankfit_group *group, struct staging *staging, const struct call *call,
                           rankfit_work **work);

void staging_free(const rankfit_group *group, struct staging *staging);

#endif
