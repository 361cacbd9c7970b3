/* Before a broadcast, the root copies its tensors into the batch's buffer. If the caller asks for
 * it, float32 tensors are narrowed to 16 bits on the way.
 *
 * On a GPU all of that is only queued. A copy from pageable memory might wait for the stream, so
 * such a tensor goes through pinned memory, and is narrowed as it gets there. Any other is copied
 * or narrowed by the GPU. */
#include <string.h>

#include "batch.h"
#include "error.h"
#include "modules.h"
#include "narrow.h"

enum route {
    ROUTE_COPY,
    ROUTE_KERNEL,
    ROUTE_PINNED,
    /* The kernels are not built, or cannot reach the tensor, so the host waits and narrows it. */
    ROUTE_FETCH
};

static const void *_Atomic kernels;

VECTORISED static void narrow(uint16_t *restrict to, const char *restrict from, size_t count,
                              rankfit_dtype dtype)
{
    if (dtype == RANKFIT_FLOAT16)
        for (size_t i = 0; i < count; i++)
            to[i] = narrow_value(unaligned_float(from, i), RANKFIT_FLOAT16);
    else
        for (size_t i = 0; i < count; i++)
            to[i] = narrow_value(unaligned_float(from, i), RANKFIT_BFLOAT16);
}

static size_t bytes_of(const struct rankfit_tensor *tensor)
{
    return tensor_bytes(tensor->shape, tensor->dimensions, tensor->dtype);
}

/* Each piece of the pinned memory is aligned. */
static size_t padded(size_t bytes)
{
    return (bytes + BUFFER_ALIGNMENT - 1) / BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;
}

static void pack_on_host(void *to, const struct rankfit_tensor *target, const void *from,
                         rankfit_dtype source_type)
{
    size_t bytes = bytes_of(target);

    if (target->dtype != source_type)
        narrow(to, from, bytes / sizeof(uint16_t), target->dtype);
    else if (bytes > 0)
        memcpy(to, from, bytes);
}

static enum route route_of(struct memory memory, const struct rankfit_tensor *target,
                           const struct rankfit_tensor *source)
{
    if (bytes_of(target) == 0)
        return ROUTE_COPY;
    if (memory.functions->is_pageable(memory.device, source->data))
        return ROUTE_PINNED;
    if (target->dtype == source->dtype)
        return ROUTE_COPY;
    if (memory.functions->check(memory.device, source->data, thread_failure()) ||
        load_kernels("rankfit_batch_cuda", &kernels))
        return ROUTE_FETCH;
    return ROUTE_KERNEL;
}

static size_t pinned_bytes(enum route route, const struct rankfit_tensor *target)
{
    /* A fetched tensor is twice as large as the narrow one, which it follows. */
    return padded(bytes_of(target)) * (route == ROUTE_FETCH ? 3 : route == ROUTE_PINNED);
}

static rankfit_status pack_tensor(rankfit_group *group, enum route route,
                                  const struct rankfit_tensor *target,
                                  const struct rankfit_tensor *source, char *pinned,
                                  rankfit_stream stream)
{
    const struct batch_kernels *table = kernels;
    struct memory memory = memory_of(group);
    size_t bytes = bytes_of(target);
    void *from = source->data;

    if (route == ROUTE_KERNEL) {
        struct narrow_args args = {target->data, from, bytes / sizeof(uint16_t), target->dtype};

        return table->narrow(memory.device, &args, stream, thread_failure());
    }
    if (route == ROUTE_FETCH) {
        rankfit_status status;

        from = pinned + padded(bytes);
        status = memory_copy_and_wait(group, from, source->data, 2 * bytes, stream);
        if (status)
            return status;
    }
    if (route != ROUTE_COPY) {
        pack_on_host(pinned, target, from, source->dtype);
        from = pinned;
    }
    return memory_copy(memory, target->data, from, bytes, stream);
}

static rankfit_status queue_packing(rankfit_batch *batch, rankfit_group *group,
                                    const struct rankfit_tensor *sources, rankfit_stream stream)
{
    const struct rankfit_tensor *targets = batch->tensors;
    size_t layout_bytes = batch->layout.header->layout_bytes;
    size_t used = padded(layout_bytes), needed = used;
    rankfit_status status;

    for (size_t i = 0; i < batch->count; i++)
        needed += pinned_bytes(route_of(batch->memory, &targets[i], &sources[i]), &targets[i]);
    status = batch_reserve_pinned(batch, needed);
    if (status)
        return status;
    memcpy(batch->pinned, batch->layout.header, layout_bytes);
    status = memory_copy(batch->memory, batch->buffer, batch->pinned, layout_bytes, stream);
    for (size_t i = 0; !status && i < batch->count; i++) {
        enum route route = route_of(batch->memory, &targets[i], &sources[i]);
        char *pinned = (char *)batch->pinned + used;

        used += pinned_bytes(route, &targets[i]);
        if (used > needed)
            return set_error(RANKFIT_ERROR_BACKEND,
                             "CUDA no longer says where '%.64s' is; check `nvidia-smi`",
                             sources[i].key);
        status = pack_tensor(group, route, &targets[i], &sources[i], pinned, stream);
    }
    return status;
}

rankfit_status batch_pack(rankfit_batch *batch, rankfit_group *group,
                          const struct rankfit_tensor *sources, rankfit_stream stream)
{
    if (batch->memory.functions)
        return queue_packing(batch, group, sources, stream);
    memcpy(batch->buffer, batch->layout.header, batch->layout.header->layout_bytes);
    for (size_t i = 0; i < batch->count; i++)
        pack_on_host(batch->tensors[i].data, &batch->tensors[i], sources[i].data, sources[i].dtype);
    return RANKFIT_OK;
}
