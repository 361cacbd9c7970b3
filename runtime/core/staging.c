#include "staging.h"

#include <string.h>

#include "dtype.h"
#include "engine.h"
#include "memory.h"

void staging_free(const rankfit_group *group, struct staging *staging)
{
    if (staging->host != staging->buffer)
        memory_free(pinned_memory(memory_of(group)), staging->host);
    memory_free(memory_of(group), staging->buffer);
    *staging = (struct staging){0};
}

static rankfit_status reserve(const rankfit_group *group, struct staging *staging, size_t bytes)
{
    const size_t least = 4096;
    struct memory memory = memory_of(group);
    rankfit_status status;

    if (staging->buffer && bytes <= staging->bytes)
        return RANKFIT_OK;
    staging_free(group, staging);
    staging->bytes = bytes < least ? least : bytes;
    status = memory_alloc(memory, staging->bytes, &staging->buffer);
    staging->host = staging->buffer;
    if (!status && memory.functions)
        status = memory_alloc(pinned_memory(memory), staging->bytes, &staging->host);
    if (status)
        staging_free(group, staging);
    return status;
}

rankfit_status staging_run(rankfit_group *group, struct staging *staging, const struct call *call,
                           rankfit_work **work)
{
    bool broadcast = call->kind == CALL_BROADCAST;
    bool sends = !broadcast || call->root == group->rank;
    bool receives = !broadcast || call->root != group->rank;
    size_t input_bytes = call->input_count * dtype_size(call->dtype);
    size_t output_bytes = call->output_count * dtype_size(call->dtype);
    size_t input_offset = broadcast ? 0 : output_bytes;
    struct call staged = *call;
    rankfit_status status = reserve(group, staging, input_offset + input_bytes);
    char *input;

    if (status)
        return status;
    staged.input = input = (char *)staging->buffer + input_offset;
    staged.output = staging->buffer;
    staged.fetch_to = staging->host;
    staged.fetch_bytes = receives ? output_bytes : 0;
    if (sends) {
        void *on_host = memcpy((char *)staging->host + input_offset, call->input, input_bytes);

        status = memory_copy(memory_of(group), input, on_host, input_bytes, call->stream);
    }
    if (!status)
        status = engine_run(group, &staged, work);
    if (status && !memory_of(group).functions)
        *staging = (struct staging){0}; /* MPI may still write to it */
    return status;
}

rankfit_status run_on_host_buffers(rankfit_group *group, const struct call *call)
{
    rankfit_status status = staging_run(group, &group->staging, call, NULL);

    if (!status && (call->kind != CALL_BROADCAST || call->root != group->rank))
        memcpy(call->output, group->staging.host, call->output_count * dtype_size(call->dtype));
    return status;
}
