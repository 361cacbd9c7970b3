#include "layout.h"

#include <stdlib.h>
#include <string.h>

#include "dtype.h"
#include "error.h"
#include "memory.h"

/* Far beyond any memory, and far enough from SIZE_MAX that adding two cannot overflow. */
#define MOST_BYTES (SIZE_MAX >> 12)

/* An entry describes one tensor. Its key follows the shape, padded with at least one zero. */
struct entry {
    uint32_t dtype;
    uint32_t tag;
    uint32_t dimensions;
    uint32_t key_bytes;
    int64_t shape[];
};

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static size_t entry_bytes(size_t dimensions, size_t key_bytes)
{
    return sizeof(struct entry) + dimensions * sizeof(int64_t) + key_bytes;
}

size_t tensor_bytes(const int64_t *shape, int dimensions, rankfit_dtype dtype)
{
    size_t bytes = dtype_size(dtype);
    bool empty = false;

    for (int i = 0; i < dimensions; i++) {
        empty |= shape[i] == 0;
        if (shape[i] < 0 || (shape[i] && __builtin_mul_overflow(bytes, shape[i], &bytes)))
            return SIZE_MAX;
    }
    return empty ? 0 : bytes > MOST_BYTES ? SIZE_MAX : bytes;
}

rankfit_status layout_reserve(struct layout *layout, size_t bytes)
{
    void *grown;

    if (bytes <= layout->capacity)
        return RANKFIT_OK;
    grown = realloc(layout->header, 2 * bytes);
    if (!grown)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    layout->header = grown;
    layout->capacity = 2 * bytes;
    return RANKFIT_OK;
}

static const char *fault_of(const struct rankfit_tensor *tensor)
{
    size_t bytes;

    if (strnlen(tensor->key, RANKFIT_MAX_KEY_BYTES + 1) > RANKFIT_MAX_KEY_BYTES)
        return "its key is longer than RANKFIT_MAX_KEY_BYTES";
    if (dtype_size(tensor->dtype) == 0)
        return "its type is not a rankfit_dtype";
    if (tensor->dimensions < 0 || tensor->dimensions > RANKFIT_MAX_DIMENSIONS)
        return "its dimensions are not from 0 to RANKFIT_MAX_DIMENSIONS";
    if (tensor->dimensions > 0 && !tensor->shape)
        return "its shape is NULL";
    bytes = tensor_bytes(tensor->shape, tensor->dimensions, tensor->dtype);
    if (bytes == SIZE_MAX)
        return "its shape is negative, or larger than any memory";
    return bytes > 0 && !tensor->data ? "its data is NULL" : NULL;
}

static rankfit_status append(struct layout *layout, const struct rankfit_tensor *tensor,
                             rankfit_dtype dtype)
{
    size_t key_length = strlen(tensor->key);
    size_t key_bytes = round_up(key_length + 1, sizeof(int64_t));
    size_t start = layout->header->layout_bytes;
    size_t end = start + entry_bytes(tensor->dimensions, key_bytes);
    rankfit_status status = layout_reserve(layout, end);
    struct entry *entry;

    if (status)
        return status;
    entry = (struct entry *)((char *)layout->header + start);
    *entry = (struct entry){dtype, tensor->tag, tensor->dimensions, key_bytes};
    for (int i = 0; i < tensor->dimensions; i++)
        entry->shape[i] = tensor->shape[i];
    strncpy((char *)&entry->shape[tensor->dimensions], tensor->key, key_bytes);
    layout->header->count++;
    layout->header->layout_bytes = end;
    layout->header->message_bytes +=
        round_up(tensor_bytes(tensor->shape, tensor->dimensions, dtype), BUFFER_ALIGNMENT);
    if (layout->header->message_bytes > MOST_BYTES)
        return set_error(RANKFIT_ERROR_ARGUMENT, "the tensors are larger than any memory");
    return RANKFIT_OK;
}

rankfit_status layout_write(struct layout *layout, const struct rankfit_tensor *tensors,
                            size_t count, rankfit_dtype float32_as)
{
    rankfit_status status = layout_reserve(layout, sizeof(*layout->header));

    if (status)
        return status;
    if (tensors && float32_as != RANKFIT_FLOAT32 && float32_as != RANKFIT_FLOAT16 &&
        float32_as != RANKFIT_BFLOAT16)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "float32 cannot travel as %s; use float32, float16 or bfloat16",
                         dtype_name(float32_as));
    *layout->header = (struct layout_header){
        .kind = tensors ? LAYOUT_TENSORS : LAYOUT_END_OF_DATA,
        .layout_bytes = sizeof(*layout->header),
    };
    for (size_t i = 0; !status && tensors && i < count; i++) {
        const struct rankfit_tensor *tensor = &tensors[i];
        const char *fault = tensor->key ? fault_of(tensor) : "its key is NULL";

        if (fault)
            return set_error(RANKFIT_ERROR_ARGUMENT, "tensor %zu ('%.64s'): %s", i,
                             tensor->key ? tensor->key : "", fault);
        status =
            append(layout, tensor, tensor->dtype == RANKFIT_FLOAT32 ? float32_as : tensor->dtype);
    }
    layout->header->message_bytes += round_up(layout->header->layout_bytes, BUFFER_ALIGNMENT);
    return status;
}

bool layout_plausible(const struct layout_header *header)
{
    return (header->kind == LAYOUT_TENSORS || header->kind == LAYOUT_END_OF_DATA) &&
           header->layout_bytes >= sizeof(*header) &&
           header->layout_bytes <= header->message_bytes && header->message_bytes <= MOST_BYTES &&
           header->count <= header->layout_bytes / sizeof(struct entry);
}

bool layout_equal(const struct layout *a, const struct layout *b)
{
    return a->header && b->header && a->header->layout_bytes == b->header->layout_bytes &&
           memcmp(a->header, b->header, a->header->layout_bytes) == 0;
}

bool layout_read(const struct layout *layout, char *message, struct rankfit_tensor *tensors)
{
    const struct layout_header *header = layout->header;
    const char *next = (const char *)(header + 1);
    const char *end = (const char *)header + header->layout_bytes;
    size_t offset = round_up(header->layout_bytes, BUFFER_ALIGNMENT);

    for (size_t i = 0; i < header->count; i++) {
        const struct entry *entry = (const struct entry *)next;
        size_t left = end - next;
        size_t bytes;

        if (left < sizeof(*entry) || entry->dimensions > RANKFIT_MAX_DIMENSIONS ||
            entry->key_bytes == 0 || entry->key_bytes % sizeof(int64_t) != 0 ||
            left < entry_bytes(entry->dimensions, entry->key_bytes))
            return false;
        next += entry_bytes(entry->dimensions, entry->key_bytes);
        bytes = tensor_bytes(entry->shape, (int)entry->dimensions, entry->dtype);
        if (next[-1] != '\0' || dtype_size(entry->dtype) == 0 || bytes == SIZE_MAX ||
            offset + bytes > header->message_bytes)
            return false;
        tensors[i] = (struct rankfit_tensor){
            .key = (const char *)&entry->shape[entry->dimensions],
            .data = message + offset,
            .shape = entry->shape,
            .dimensions = (int)entry->dimensions,
            .dtype = entry->dtype,
            .tag = entry->tag,
        };
        offset += round_up(bytes, BUFFER_ALIGNMENT);
    }
    return true;
}
