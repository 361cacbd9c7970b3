#include "memory.h"

#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "engine.h"

rankfit_status memory_alloc(struct memory memory, size_t bytes, void **buffer)
{
    *buffer = NULL;
    if (bytes == 0)
        bytes = 1;
    if (memory.functions)
        return memory.functions->alloc(memory.device, bytes, memory.pinned, buffer,
                                       thread_failure());
    if (posix_memalign(buffer, BUFFER_ALIGNMENT, bytes) != 0)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory for %zu bytes", bytes);
    return RANKFIT_OK;
}

void memory_free(struct memory memory, void *buffer)
{
    if (!memory.functions)
        free(buffer);
    else if (buffer && !engine_forked())
        memory.functions->free(memory.device, memory.pinned, buffer);
}

rankfit_status memory_copy(struct memory memory, void *to, const void *from, size_t bytes,
                           rankfit_stream stream)
{
    if (bytes == 0 || to == from)
        return RANKFIT_OK;
    if (memory.functions)
        return memory.functions->copy(memory.device, to, from, bytes, stream, thread_failure());
    memcpy(to, from, bytes);
    return RANKFIT_OK;
}

rankfit_status memory_check_stream(struct memory memory, rankfit_stream stream)
{
    if (!memory.functions)
        return RANKFIT_OK;
    return memory.functions->check_stream(memory.device, stream, thread_failure());
}

rankfit_status memory_wait_for_stream(rankfit_group *group, rankfit_stream stream)
{
    if (!memory_of(group).functions)
        return RANKFIT_OK;
    return engine_run(group, &(struct call){.kind = CALL_FENCE, .stream = stream}, NULL);
}

rankfit_status memory_copy_and_wait(rankfit_group *group, void *to, const void *from, size_t bytes,
                                    rankfit_stream stream)
{
    rankfit_status status;

    if (bytes == 0)
        return RANKFIT_OK;
    status = memory_wait_for_stream(group, stream);
    if (!status)
        status = memory_copy(memory_of(group), to, from, bytes, stream);
    return status ? status : memory_wait_for_stream(group, stream);
}

rankfit_status rankfit_buffer_alloc(rankfit_group *group, size_t bytes, void **buffer)
{
    if (!buffer)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_buffer_alloc: `buffer` is NULL");
    *buffer = NULL;
    if (!group || engine_forked())
        return check_usable(group);
    return conclude_call(group, &(struct call){.kind = CALL_ALLOCATE},
                         memory_alloc(memory_of(group), bytes, buffer));
}

void rankfit_buffer_free(rankfit_group *group, void *buffer)
{
    if (group)
        memory_free(memory_of(group), buffer);
}

rankfit_status rankfit_buffer_copy(rankfit_group *group, void *to, const void *from, size_t bytes,
                                   rankfit_stream stream)
{
    rankfit_status status = check_usable(group);

    if (!status && bytes > 0 && (!to || !from))
        status = set_error(RANKFIT_ERROR_ARGUMENT, "a buffer is NULL");
    if (!status)
        status = memory_check_stream(memory_of(group), stream);
    if (!status)
        status = memory_copy_and_wait(group, to, from, bytes, stream);
    return conclude_call(group, &(struct call){.kind = CALL_FENCE}, status);
}
