/* This file broadcasts a batch of named tensors, whose size only the root knows. The first transfer
 * is as long as the group's previous message, a length that every member knows. Only a longer
 * message needs a second, for the rest. */
#include <stdlib.h>
#include <string.h>

#include "agreement.h"
#include "batch.h"
#include "checks.h"
#include "engine.h"

static size_t first_transfer_bytes(const rankfit_group *group)
{
    const size_t least = 1024;

    return group->batch_bytes > least ? group->batch_bytes : least;
}

static rankfit_status transfer(rankfit_group *group, const struct call *whole, rankfit_batch *batch,
                               size_t start, size_t end)
{
    struct call part = *whole;
    rankfit_status status;

    if (end <= start)
        return RANKFIT_OK;
    part.kind = CALL_BROADCAST;
    part.input = part.output = batch->buffer + start;
    part.input_count = part.output_count = end - start;
    status = engine_run(group, &part, NULL);
    if (status && !batch->memory.functions)
        batch_abandon_buffer(batch);
    return status;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static rankfit_status check_keys_differ(const struct rankfit_tensor *tensors, size_t count)
{
    const char **keys = calloc(count + 1, sizeof(*keys));
    rankfit_status status = RANKFIT_OK;

    if (!keys)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    for (size_t i = 0; i < count; i++)
        keys[i] = tensors[i].key;
    qsort(keys, count, sizeof(*keys), compare_keys);
    for (size_t i = 1; !status && i < count; i++)
        if (strcmp(keys[i - 1], keys[i]) == 0)
            status = set_error(RANKFIT_ERROR_ARGUMENT,
                               "two tensors have the key '%.64s'; give each its own", keys[i]);
    free(keys);
    return status;
}

static rankfit_status check_outside(const rankfit_batch *batch,
                                    const struct rankfit_tensor *tensors, size_t count)
{
    bool inside = count > 0 &&
                  (uintptr_t)tensors - (uintptr_t)batch->tensors < batch->count * sizeof(*tensors);

    for (size_t i = 0; i < count; i++)
        inside |= (uintptr_t)tensors[i].data - (uintptr_t)batch->buffer < batch->capacity;
    if (!inside)
        return RANKFIT_OK;
    return set_error(RANKFIT_ERROR_ARGUMENT,
                     "a tensor lies in the batch that is to receive it; use a second batch");
}

/* Describes the root's tensors, and finds every fault in them before anything is sent. */
static rankfit_status draft_message(rankfit_batch *batch, const struct rankfit_tensor *tensors,
                                    size_t count, rankfit_dtype float32_as)
{
    rankfit_status status = layout_write(&batch->draft, tensors, count, float32_as);

    if (status || !tensors)
        return status;
    if (!batch->current || !layout_equal(&batch->draft, &batch->layout))
        status = check_keys_differ(tensors, count);
    return status ? status : check_outside(batch, tensors, count);
}

static rankfit_status send_message(rankfit_group *group, const struct call *call,
                                   const struct rankfit_tensor *tensors, rankfit_batch *batch)
{
    size_t first = first_transfer_bytes(group);
    size_t total = batch->draft.header->message_bytes;
    rankfit_status status =
        batch_reserve(batch, group, total > first ? total : first, 0, call->stream);

    if (!status)
        status = batch_adopt_draft(batch);
    if (!status)
        status = batch_pack(batch, group, tensors, call->stream);
    if (status)
        return status;
    if (group->alone)
        return memory_wait_for_stream(group, call->stream);
    status = transfer(group, call, batch, 0, first);
    return status ? status : transfer(group, call, batch, first, total);
}

static rankfit_status fetch_draft(rankfit_group *group, rankfit_batch *batch, size_t bytes,
                                  rankfit_stream stream)
{
    rankfit_status status = layout_reserve(&batch->draft, bytes);

    return status ? status
                  : memory_copy_and_wait(group, batch->draft.header, batch->buffer, bytes, stream);
}

/* The first transfer. On a GPU the draft's bytes follow it to the host, within the same wait. */
static rankfit_status receive_start(rankfit_group *group, const struct call *whole,
                                    rankfit_batch *batch, size_t bytes, size_t draft_bytes)
{
    struct call call = *whole;
    rankfit_status status = layout_reserve(&batch->draft, draft_bytes);

    if (!status && batch->memory.functions) {
        status = batch_reserve_pinned(batch, draft_bytes);
        call.fetch_to = batch->pinned;
        call.fetch_bytes = draft_bytes;
    }
    if (!status)
        status = transfer(group, &call, batch, 0, bytes);
    if (!status)
        memcpy(batch->draft.header, call.fetch_to ? call.fetch_to : batch->buffer, draft_bytes);
    return status;
}

static rankfit_status receive_message(rankfit_group *group, const struct call *call,
                                      rankfit_batch *batch)
{
    size_t first = first_transfer_bytes(group);
    /* A guess at the layout's length saves a second copy from the GPU. */
    size_t guess = batch->current ? batch->layout.header->layout_bytes : 0;
    size_t fetched = guess > 0 && guess <= first ? guess : sizeof(struct layout_header);
    rankfit_status status = batch_reserve(batch, group, first, 0, call->stream);
    struct layout_header header;

    if (!status)
        status = receive_start(group, call, batch, first, fetched);
    if (status)
        return status;
    header = *batch->draft.header;
    if (!layout_plausible(&header))
        return set_error(RANKFIT_ERROR_MISMATCH,
                         "the root sent something other than a batch; RANKFIT_CHECK=1 shows its "
                         "call");
    status = batch_reserve(batch, group, header.message_bytes, first, call->stream);
    if (!status)
        status = transfer(group, call, batch, first, header.message_bytes);
    if (!status && header.layout_bytes > fetched)
        status = fetch_draft(group, batch, header.layout_bytes, call->stream);
    return status ? status : batch_adopt_draft(batch);
}

static rankfit_status exchange(rankfit_group *group, const struct call *call,
                               const struct rankfit_tensor *tensors, rankfit_batch *batch)
{
    rankfit_status status = check_call(group, call);

    if (!status)
        status = group->rank == call->root ? send_message(group, call, tensors, batch)
                                           : receive_message(group, call, batch);
    /* The others have gone on, so whatever the cause, this rank is out of step with them. */
    if (status)
        return engine_fail(group, call, status);
    /* The end of the data leaves the length as it was, so the next epoch starts with one transfer
     * too. */
    if (batch->layout.header->kind == LAYOUT_END_OF_DATA)
        return RANKFIT_END_OF_DATA;
    group->batch_bytes = batch->layout.header->message_bytes;
    return RANKFIT_OK;
}

rankfit_status rankfit_broadcast_batch(rankfit_group *group, const struct rankfit_tensor *tensors,
                                       size_t count, rankfit_dtype float32_as, int root,
                                       rankfit_stream stream, rankfit_batch *batch)
{
    const struct call call = {
        .kind = CALL_BROADCAST_BATCH,
        .dtype = RANKFIT_UINT8,
        .root = root,
        .stream = stream,
    };
    rankfit_status status = check_usable(group);

    if (!status && !batch)
        status = set_error(RANKFIT_ERROR_ARGUMENT, "`batch` is NULL; see rankfit_batch_create()");
    if (!status)
        status = check_rank(group, "root", root);
    if (!status)
        status = memory_check_stream(memory_of(group), stream);
    if (!status && group->rank == root)
        status = draft_message(batch, tensors, count, float32_as);
    if (!status)
        status = exchange(group, &call, tensors, batch);
    if (status < RANKFIT_OK && batch)
        batch_empty(batch);
    return conclude_call(group, &call, status);
}
