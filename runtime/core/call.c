#include "call.h"

#include <stdio.h>

#include "dtype.h"
#include "engine.h"

static void describe_point_to_point(const struct call *call, char text[CALL_TEXT_BYTES])
{
    const char *dtype = dtype_name(call->dtype);

    if (call->from == NO_RANK)
        snprintf(text, CALL_TEXT_BYTES, "send of %zu %s to rank %d", call->input_count, dtype,
                 call->to);
    else if (call->to == NO_RANK)
        snprintf(text, CALL_TEXT_BYTES, "receive of %zu %s from rank %d", call->output_count, dtype,
                 call->from);
    else
        snprintf(text, CALL_TEXT_BYTES, "send of %zu %s to rank %d and receive of %zu from rank %d",
                 call->input_count, dtype, call->to, call->output_count, call->from);
}

const char *describe_call(const struct call *call, char text[CALL_TEXT_BYTES])
{
    const char *dtype = dtype_name(call->dtype);

    switch (call->kind) {
    case CALL_BROADCAST:
        snprintf(text, CALL_TEXT_BYTES, "broadcast of %zu %s from rank %d", call->output_count,
                 dtype, call->root);
        return text;
    case CALL_ALL_REDUCE:
        snprintf(text, CALL_TEXT_BYTES, "all-reduce (%s) of %zu %s", op_name(call->op),
                 call->output_count, dtype);
        return text;
    case CALL_REDUCE_SCATTER:
        snprintf(text, CALL_TEXT_BYTES, "reduce-scatter (%s) of %zu %s per rank", op_name(call->op),
                 call->output_count, dtype);
        return text;
    case CALL_ALL_GATHER:
        snprintf(text, CALL_TEXT_BYTES, "all-gather of %zu %s per rank", call->input_count, dtype);
        return text;
    case CALL_POINT_TO_POINT:
        describe_point_to_point(call, text);
        return text;
    case CALL_BROADCAST_BYTES:
    case CALL_BROADCAST_BATCH:
        snprintf(text, CALL_TEXT_BYTES, "%s broadcast from rank %d",
                 call->kind == CALL_BROADCAST_BYTES ? "byte" : "batch", call->root);
        return text;
    case CALL_BARRIER:
        return "barrier";
    case CALL_FENCE:
        return "copy";
    case CALL_NEW_GROUP:
        return "making a group";
    case CALL_ALLOCATE:
        return "allocation";
    case CALL_ORDER_STREAMS:
        return "ordering two streams";
    case CALL_ABORT:
        return "an abort";
    }
    return "an unknown call";
}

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
