/* These are the public operations on tensors. Each checks its arguments, describes itself as a
 * `struct call`, and hands that to the engine. */
#include <stdint.h>

#include "agreement.h"
#include "checks.h"
#include "dtype.h"
#include "engine.h"
#include "memory.h"

/* Saturates, so that an overflow is refused as too large a count. */
static size_t for_all_ranks(const rankfit_group *group, size_t shard_count)
{
    size_t count;

    return __builtin_mul_overflow(shard_count, (size_t)rankfit_group_size(group), &count) ? SIZE_MAX
                                                                                          : count;
}

static rankfit_status check_types(const struct call *call)
{
    bool reduces = call->kind == CALL_ALL_REDUCE || call->kind == CALL_REDUCE_SCATTER;

    if (dtype_size(call->dtype) == 0)
        return set_error(RANKFIT_ERROR_ARGUMENT, "%d is not a rankfit_dtype", (int)call->dtype);
    if (reduces && !dtype_reducible(call->dtype))
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "%s cannot be reduced; use float64, float32, float16, bfloat16, int64, "
                         "int32 or uint8",
                         dtype_name(call->dtype));
    if ((unsigned)call->op > RANKFIT_MAX)
        return set_error(RANKFIT_ERROR_ARGUMENT, "%d is not a rankfit_op", (int)call->op);
    return RANKFIT_OK;
}

static rankfit_status check_buffer(const rankfit_group *group, const void *buffer, size_t count,
                                   rankfit_dtype dtype)
{
    struct memory memory = memory_of(group);
    size_t size = dtype_size(dtype);

    if (count == 0)
        return RANKFIT_OK;
    if (count > PTRDIFF_MAX / size)
        return set_error(RANKFIT_ERROR_ARGUMENT, "the count is larger than any memory");
    if (!buffer)
        return set_error(RANKFIT_ERROR_ARGUMENT, "a buffer is NULL");
    if (dtype_reducible(dtype) && (uintptr_t)buffer % size != 0)
        return set_error(RANKFIT_ERROR_ARGUMENT, "a buffer is not aligned to its %zu-byte elements",
                         size);
    if (memory.functions)
        return memory.functions->check(memory.device, buffer, thread_failure());
    return RANKFIT_OK;
}

static rankfit_status check_overlap(const rankfit_group *group, const struct call *call)
{
    uintptr_t input = (uintptr_t)call->input;
    uintptr_t output = (uintptr_t)call->output;
    size_t input_bytes = call->input_count * dtype_size(call->dtype);
    size_t output_bytes = call->output_count * dtype_size(call->dtype);
    bool in_place = input == output;

    if (!input_bytes || !output_bytes || input + input_bytes <= output ||
        output + output_bytes <= input)
        return RANKFIT_OK;
    if (call->kind == CALL_REDUCE_SCATTER)
        in_place = output == input + group->rank * output_bytes;
    else if (call->kind == CALL_ALL_GATHER)
        in_place = input == output + group->rank * input_bytes;
    if (in_place && call->kind != CALL_POINT_TO_POINT)
        return RANKFIT_OK;
    return set_error(RANKFIT_ERROR_ARGUMENT,
                     "the input and the output overlap without being in place; use two buffers");
}

static rankfit_status check_arguments(const rankfit_group *group, const struct call *call)
{
    rankfit_status status = check_types(call);

    if (!status && call->kind == CALL_BROADCAST)
        status = check_rank(group, "root", call->root);
    if (!status)
        status = memory_check_stream(memory_of(group), call->stream);
    if (!status)
        status = check_buffer(group, call->input, call->input_count, call->dtype);
    if (!status && (call->output != call->input || call->output_count != call->input_count))
        status = check_buffer(group, call->output, call->output_count, call->dtype);
    return status ? status : check_overlap(group, call);
}

/* With nobody else in it, every operation is a copy. */
static rankfit_status run_alone(rankfit_group *group, const struct call *call, rankfit_work **work)
{
    struct memory memory = memory_of(group);
    rankfit_status status = memory_copy(memory, call->output, call->input,
                                        call->output_count * dtype_size(call->dtype), call->stream);

    if (status)
        return status;
    if (!memory.functions)
        return engine_skip(work);
    /* Even in place: the result is only there when the stream has written the input. */
    return engine_run(group, &(struct call){.kind = CALL_FENCE, .stream = call->stream}, work);
}

static rankfit_status run(rankfit_group *group, const struct call *call, rankfit_work **work)
{
    bool empty = call->input_count == 0 && call->output_count == 0 && call->kind != CALL_BARRIER;
    rankfit_status status = check_arguments(group, call);

    if (!status)
        status = check_call(group, call);
    if (status)
        return status;
    if (empty)
        return engine_skip(work);
    return group->alone ? run_alone(group, call, work) : engine_run(group, call, work);
}

static rankfit_status collective(rankfit_group *group, const struct call *call, rankfit_work **work)
{
    rankfit_status status = check_usable(group);

    if (work)
        *work = NULL;
    return conclude_call(group, call, status ? status : run(group, call, work));
}

static rankfit_status check_peers(const rankfit_group *group, const struct call *call, bool sends,
                                  bool receives)
{
    rankfit_status status = sends ? check_rank(group, "receiver", call->to) : RANKFIT_OK;
    bool to_self = call->to == group->rank;

    if (!status && receives)
        status = check_rank(group, "sender", call->from);
    if (status)
        return status;
    if (to_self != (call->from == group->rank) ||
        (to_self && call->input_count != call->output_count))
        return set_error(RANKFIT_ERROR_ARGUMENT, "a rank can send to itself only in a send-receive "
                                                 "that also receives as much from itself");
    return RANKFIT_OK;
}

static rankfit_status point_to_point(rankfit_group *group, const struct call *call, bool sends,
                                     bool receives, rankfit_work **work)
{
    rankfit_status status = check_usable(group);

    if (work)
        *work = NULL;
    if (!status)
        status = check_peers(group, call, sends, receives);
    return conclude_call(group, call, status ? status : run(group, call, work));
}

static struct call tensor_call(enum call_kind kind, const void *input, size_t input_count,
                               void *output, size_t output_count, rankfit_dtype dtype,
                               rankfit_stream stream)
{
    return (struct call){
        .kind = kind,
        .dtype = dtype,
        .to = NO_RANK,
        .from = NO_RANK,
        .input = input,
        .output = output,
        .input_count = input_count,
        .output_count = output_count,
        .stream = stream,
    };
}

rankfit_status rankfit_broadcast(rankfit_group *group, void *data, size_t count,
                                 rankfit_dtype dtype, int root, rankfit_stream stream,
                                 rankfit_work **work)
{
    struct call call = tensor_call(CALL_BROADCAST, data, count, data, count, dtype, stream);

    call.root = root;
    return collective(group, &call, work);
}

rankfit_status rankfit_all_reduce(rankfit_group *group, const void *input, void *output,
                                  size_t count, rankfit_dtype dtype, rankfit_op op,
                                  rankfit_stream stream, rankfit_work **work)
{
    struct call call = tensor_call(CALL_ALL_REDUCE, input, count, output, count, dtype, stream);

    call.op = op;
    return collective(group, &call, work);
}

rankfit_status rankfit_reduce_scatter(rankfit_group *group, const void *input, void *output,
                                      size_t shard_count, rankfit_dtype dtype, rankfit_op op,
                                      rankfit_stream stream, rankfit_work **work)
{
    struct call call = tensor_call(CALL_REDUCE_SCATTER, input, for_all_ranks(group, shard_count),
                                   output, shard_count, dtype, stream);

    call.op = op;
    return collective(group, &call, work);
}

rankfit_status rankfit_all_gather(rankfit_group *group, const void *input, void *output,
                                  size_t shard_count, rankfit_dtype dtype, rankfit_stream stream,
                                  rankfit_work **work)
{
    struct call call = tensor_call(CALL_ALL_GATHER, input, shard_count, output,
                                   for_all_ranks(group, shard_count), dtype, stream);

    return collective(group, &call, work);
}

rankfit_status rankfit_send(rankfit_group *group, const void *input, size_t count,
                            rankfit_dtype dtype, int to, rankfit_stream stream, rankfit_work **work)
{
    struct call call = tensor_call(CALL_POINT_TO_POINT, input, count, NULL, 0, dtype, stream);

    call.to = to;
    return point_to_point(group, &call, true, false, work);
}

rankfit_status rankfit_receive(rankfit_group *group, void *output, size_t count,
                               rankfit_dtype dtype, int from, rankfit_stream stream,
                               rankfit_work **work)
{
    struct call call = tensor_call(CALL_POINT_TO_POINT, NULL, 0, output, count, dtype, stream);

    call.from = from;
    return point_to_point(group, &call, false, true, work);
}

rankfit_status rankfit_send_receive(rankfit_group *group, const void *input, size_t input_count,
                                    int to, void *output, size_t output_count, int from,
                                    rankfit_dtype dtype, rankfit_stream stream, rankfit_work **work)
{
    struct call call =
        tensor_call(CALL_POINT_TO_POINT, input, input_count, output, output_count, dtype, stream);

    call.to = to;
    call.from = from;
    return point_to_point(group, &call, true, true, work);
}

rankfit_status rankfit_barrier(rankfit_group *group, rankfit_stream stream, rankfit_work **work)
{
    struct call call = tensor_call(CALL_BARRIER, NULL, 0, NULL, 0, RANKFIT_UINT8, stream);

    return collective(group, &call, work);
}

size_t rankfit_dtype_size(rankfit_dtype dtype)
{
    return dtype_size(dtype);
}
