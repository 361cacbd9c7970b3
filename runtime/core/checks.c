#include "checks.h"

#include "call_text.h"
#include "engine.h"

rankfit_status conclude_call(rankfit_group *group, const struct call *call, rankfit_status status)
{
    char text[CALL_TEXT_BYTES];

    if (status >= RANKFIT_OK)
        return status;
    if (status == RANKFIT_ERROR_BACKEND)
        engine_fail(group, call, status);
    return set_error(status, "%s%s%s: %s", describe_call(call, text), group ? " on " : "",
                     group ? group->label : "", rankfit_last_error());
}

rankfit_status check_usable(const rankfit_group *group)
{
    if (!group)
        return set_error(RANKFIT_ERROR_NOT_MEMBER,
                         "this rank is outside the group (it is NULL); only members may call");
    if (engine_forked())
        return set_error(RANKFIT_ERROR_SETUP, "this is a forked child, such as a loader worker; "
                                              "only the rank itself can communicate");
    return group->failed ? engine_earlier_failure(group) : RANKFIT_OK;
}

rankfit_status check_rank(const rankfit_group *group, const char *role, int rank)
{
    if (rank >= 0 && rank < group->size)
        return RANKFIT_OK;
    return set_error(RANKFIT_ERROR_ARGUMENT,
                     "the %s is %d; give a rank of this group, from 0 to %d, not a world rank",
                     role, rank, group->size - 1);
}
