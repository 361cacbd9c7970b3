/* Before a broadcast, the root copies its tensors into the batch's buffer. If the caller asks for
 * it, float32 tensors are narrowed to 16 bits on the way. */
#include <stdlib.h>
#include <string.h>

#include "batch.h"
#include "error.h"
#include "half.h"

enum {
    NARROWING_COUNT = 1 << 18
};

struct narrowing {
    float wide[NARROWING_COUNT];
    uint16_t narrow[NARROWING_COUNT];
};

/* The caller's data need not be aligned. */
static inline float float_at(const char *data, size_t index)
{
    float value;

    memcpy(&value, data + index * sizeof(value), sizeof(value));
    return value;
}

VECTORISED static void narrow(uint16_t *restrict to, const char *restrict from, size_t count,
                              rankfit_dtype dtype)
{
    if (dtype == RANKFIT_FLOAT16)
        for (size_t i = 0; i < count; i++)
            to[i] = float_to_float16(float_at(from, i));
    else
        for (size_t i = 0; i < count; i++)
            to[i] = float_to_bfloat16(float_at(from, i));
}

/* A loader's data is on the host, so narrowing it there also halves the copy to the GPU. */
static rankfit_status narrow_to_device(rankfit_batch *batch, rankfit_group *group,
                                       const struct rankfit_tensor *target, const char *source,
                                       size_t count, rankfit_stream stream)
{
    bool on_host = batch->memory.functions->host_can_read(batch->memory.device, source);
    rankfit_status status = RANKFIT_OK;
    struct narrowing *scratch;

    if (!batch->narrowing)
        batch->narrowing = malloc(sizeof(*scratch));
    scratch = batch->narrowing;
    if (!scratch)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    for (size_t done = 0; !status && done < count; done += NARROWING_COUNT) {
        size_t length = count - done < NARROWING_COUNT ? count - done : NARROWING_COUNT;
        const char *wide = source + done * sizeof(float);

        if (!on_host)
            status =
                memory_copy_and_wait(group, scratch->wide, wide, length * sizeof(float), stream);
        if (status)
            break;
        narrow(scratch->narrow, on_host ? wide : (char *)scratch->wide, length, target->dtype);
        status = memory_copy_and_wait(group, (uint16_t *)target->data + done, scratch->narrow,
                                      length * sizeof(uint16_t), stream);
    }
    return status;
}

rankfit_status batch_pack(rankfit_batch *batch, rankfit_group *group,
                          const struct rankfit_tensor *sources, rankfit_stream stream)
{
    const struct layout_header *header = batch->layout.header;
    rankfit_status status = memory_wait_for_stream(group, stream);

    if (!status)
        status = memory_copy(batch->memory, batch->buffer, header, header->layout_bytes, stream);
    for (size_t i = 0; !status && sources && i < batch->count; i++) {
        const struct rankfit_tensor *target = &batch->tensors[i];
        size_t bytes = tensor_bytes(target->shape, target->dimensions, target->dtype);
        size_t halves = bytes / sizeof(uint16_t);

        if (target->dtype == sources[i].dtype || bytes == 0)
            status = memory_copy(batch->memory, target->data, sources[i].data, bytes, stream);
        else if (batch->memory.functions)
            status = narrow_to_device(batch, group, target, sources[i].data, halves, stream);
        else
            narrow(target->data, sources[i].data, halves, target->dtype);
    }
    return status;
}
