#include "batch.h"

#include <stdlib.h>
#include <string.h>

#include "error.h"

rankfit_status rankfit_batch_create(rankfit_batch **batch)
{
    if (!batch)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_batch_create: `batch` is NULL");
    *batch = calloc(1, sizeof(**batch));
    return *batch ? RANKFIT_OK : set_error(RANKFIT_ERROR_MEMORY, "out of memory");
}

static void drop_pinned(rankfit_batch *batch)
{
    memory_free(pinned_memory(batch->memory), batch->pinned);
    batch->pinned = NULL;
    batch->pinned_capacity = 0;
}

void rankfit_batch_destroy(rankfit_batch *batch)
{
    if (!batch)
        return;
    memory_free(batch->memory, batch->buffer);
    drop_pinned(batch);
    free(batch->layout.header);
    free(batch->draft.header);
    free(batch->tensors);
    free(batch);
}

/* Sequences of varying length would otherwise allocate at each new longest. */
static size_t with_room(size_t bytes)
{
    return bytes + bytes / 4;
}

rankfit_status batch_reserve(rankfit_batch *batch, rankfit_group *group, size_t bytes, size_t kept,
                             rankfit_stream stream)
{
    struct memory memory = memory_of(group);
    bool same_memory =
        batch->memory.functions == memory.functions && batch->memory.device == memory.device;
    size_t capacity = batch->count ? with_room(bytes) : bytes;
    rankfit_status status;
    void *buffer;

    if (bytes <= batch->capacity && same_memory)
        return RANKFIT_OK;
    status = memory_alloc(memory, capacity, &buffer);
    if (status)
        return status;
    /* The gaps between tensors are sent too, and must not carry what the heap held. */
    if (!memory.functions)
        memset(buffer, 0, capacity);
    status = memory_copy_and_wait(group, buffer, batch->buffer, kept, stream);
    memory_free(batch->memory, batch->buffer);
    if (!same_memory)
        drop_pinned(batch);
    batch->memory = memory;
    batch->buffer = buffer;
    batch->capacity = capacity;
    batch->current = false;
    return status;
}

rankfit_status batch_reserve_pinned(rankfit_batch *batch, size_t bytes)
{
    const size_t least = 4096;
    size_t capacity = bytes < least ? least : with_room(bytes);
    rankfit_status status;

    if (bytes <= batch->pinned_capacity)
        return RANKFIT_OK;
    drop_pinned(batch);
    status = memory_alloc(pinned_memory(batch->memory), capacity, &batch->pinned);
    batch->pinned_capacity = status ? 0 : capacity;
    return status;
}

rankfit_status batch_adopt_draft(rankfit_batch *batch)
{
    struct layout draft = batch->draft;
    size_t count = draft.header->count;
    struct rankfit_tensor *tensors;

    if (batch->current && layout_equal(&batch->layout, &draft))
        return RANKFIT_OK;
    batch_empty(batch);
    tensors = reallocarray(batch->tensors, count + 1, sizeof(*tensors));
    if (!tensors)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    batch->tensors = tensors;
    batch->draft = batch->layout;
    batch->layout = draft;
    if (!layout_read(&batch->layout, batch->buffer, tensors))
        return set_error(RANKFIT_ERROR_MISMATCH,
                         "the root's message is garbled; RANKFIT_CHECK=1 finds mismatched calls");
    batch->count = count;
    batch->current = true;
    batch->generation++;
    /* The next draft gets its room now, so that the first repeat already allocates nothing. */
    return layout_reserve(&batch->draft, draft.header->layout_bytes);
}

void batch_empty(rankfit_batch *batch)
{
    batch->generation += batch->count > 0;
    batch->count = 0;
    batch->current = false;
}

void batch_abandon_buffer(rankfit_batch *batch)
{
    batch->buffer = NULL;
    batch->capacity = 0;
}

size_t rankfit_batch_count(const rankfit_batch *batch)
{
    return batch ? batch->count : 0;
}

const struct rankfit_tensor *rankfit_batch_tensor(const rankfit_batch *batch, size_t index)
{
    return index < rankfit_batch_count(batch) ? &batch->tensors[index] : NULL;
}

const struct rankfit_tensor *rankfit_batch_find(const rankfit_batch *batch, const char *key)
{
    for (size_t i = 0; key && i < rankfit_batch_count(batch); i++)
        if (strcmp(batch->tensors[i].key, key) == 0)
            return &batch->tensors[i];
    return NULL;
}

uint64_t rankfit_batch_generation(const rankfit_batch *batch)
{
    return batch ? batch->generation : 0;
}
