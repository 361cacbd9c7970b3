#include "call_text.h"

#include <stdio.h>

#include "dtype.h"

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
