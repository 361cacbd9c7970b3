/* Ranks that make different calls hang or mix up their data. To find that before it happens, the
 * ranks exchange a summary of the call and compare it. They do so before every call in checking
 * mode (RANKFIT_CHECK=1), and always before they make a group. */
#ifndef RANKFIT_AGREEMENT_H
#define RANKFIT_AGREEMENT_H

#include "group.h"

/* Compares the call with those of the ranks that it involves. If they differ, all of them get
 * MISMATCH and the group is failed. For CALL_NEW_GROUP, `input_count` is a digest of the request.
 */
rankfit_status agree_on_call(rankfit_group *group, const struct call *call);

/* The same, in checking mode only. */
static inline rankfit_status check_call(rankfit_group *group, const struct call *call)
{
    return group->world->check_calls ? agree_on_call(group, call) : RANKFIT_OK;
}

#endif
