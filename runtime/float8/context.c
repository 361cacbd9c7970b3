#include "context.h"

#include "dtype.h"
#include "engine.h"
#include "error.h"
#include "modules.h"

rankfit_status context_open(int device, rankfit_stream stream, struct device_context *context)
{
    static const void *_Atomic kernels;
    rankfit_status status = RANKFIT_OK;

    if (device < RANKFIT_HOST)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "the device is %d; give a CUDA device from 0, or RANKFIT_HOST", device);
    if (device != RANKFIT_HOST && engine_forked())
        return set_error(
            RANKFIT_ERROR_SETUP,
            "this is a forked child, such as a loader worker, and CUDA does not survive "
            "a fork; keep its tensors on the host, or spawn it");
    if (device != RANKFIT_HOST)
        status = load_kernels("rankfit_float8_cuda", &kernels);
    if (status)
        return status;
    context->processor = device == RANKFIT_HOST ? &HOST_PROCESSOR : kernels;
    context->memory = (struct memory){context->processor->memory, device, false};
    context->queue = (struct queue){device, stream, thread_failure()};
    status = context->processor->open(&context->queue);
    if (!status && device != RANKFIT_HOST)
        engine_watch_for_forks();
    return status;
}

rankfit_status context_copy(const struct device_context *context, void *to, const void *from,
                            size_t bytes)
{
    rankfit_status status = memory_copy(context->memory, to, from, bytes, context->queue.stream);

    return status ? status : context->processor->wait(&context->queue);
}

size_t context_take(const struct device_context *context, size_t left)
{
    return left < context->processor->most_tensors ? left : context->processor->most_tensors;
}

rankfit_status check_format(rankfit_dtype format)
{
    if (format == RANKFIT_FLOAT8_E4M3 || format == RANKFIT_FLOAT8_E5M2)
        return RANKFIT_OK;
    return set_error(RANKFIT_ERROR_ARGUMENT,
                     "the format is %s; give RANKFIT_FLOAT8_E4M3 or RANKFIT_FLOAT8_E5M2",
                     dtype_name(format));
}

rankfit_status check_value_type(rankfit_dtype dtype)
{
    if (dtype == RANKFIT_FLOAT32 || dtype == RANKFIT_FLOAT16 || dtype == RANKFIT_BFLOAT16)
        return RANKFIT_OK;
    return set_error(RANKFIT_ERROR_ARGUMENT, "the values are %s; use float32, float16 or bfloat16",
                     dtype_name(dtype));
}

static rankfit_status check_buffer(const struct device_context *context,
                                   const struct buffer *buffer)
{
    struct memory memory = context->memory;
    rankfit_status status;

    if (buffer->count > PTRDIFF_MAX / buffer->element_bytes)
        return set_error(RANKFIT_ERROR_ARGUMENT, "the count is larger than any memory");
    if (!buffer->start)
        return set_error(RANKFIT_ERROR_ARGUMENT, "`%s` is NULL", buffer->name);
    if ((uintptr_t)buffer->start % buffer->element_bytes != 0)
        return set_error(RANKFIT_ERROR_ARGUMENT, "`%s` is not aligned to its %zu-byte elements",
                         buffer->name, buffer->element_bytes);
    if (!memory.functions)
        return RANKFIT_OK;
    status = memory.functions->check(memory.device, buffer->start, thread_failure());
    if (status == RANKFIT_ERROR_ARGUMENT)
        return set_error(status, "`%s` is not in the memory of GPU %d; move it there", buffer->name,
                         memory.device);
    return status;
}

static bool overlap(const struct buffer *first, const struct buffer *second)
{
    uintptr_t first_start = (uintptr_t)first->start;
    uintptr_t second_start = (uintptr_t)second->start;

    return first->count && second->count &&
           first_start < second_start + second->count * second->element_bytes &&
           second_start < first_start + first->count * first->element_bytes;
}

rankfit_status check_buffers(const struct device_context *context, const struct buffer *buffers,
                             size_t count)
{
    for (size_t i = 0; i < count; i++) {
        rankfit_status status = buffers[i].count ? check_buffer(context, &buffers[i]) : RANKFIT_OK;

        if (status)
            return status;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (overlap(&buffers[earlier], &buffers[i]))
                return set_error(RANKFIT_ERROR_ARGUMENT,
                                 "`%s` and `%s` overlap; give each a buffer of its own",
                                 buffers[earlier].name, buffers[i].name);
    }
    return RANKFIT_OK;
}

rankfit_status check_cast(const struct device_context *context,
                          const struct rankfit_float8_tensor *tensor, size_t code_count)
{
    const struct buffer buffers[] = {
        {"values", tensor->values, tensor->count, value_bytes(tensor->dtype)},
        {"codes", tensor->codes, code_count, 1},
        {"scale", tensor->scale, 1, sizeof(*tensor->scale)},
    };
    rankfit_status status = check_value_type(tensor->dtype);

    return status ? status : check_buffers(context, buffers, 3);
}

static rankfit_status check_values(const struct device_context *context,
                                   const struct rankfit_float8_tensor *tensor)
{
    struct buffer values = {"values", tensor->values, tensor->count, value_bytes(tensor->dtype)};
    rankfit_status status = check_value_type(tensor->dtype);

    return status ? status : check_buffers(context, &values, 1);
}

rankfit_status check_tensors(const struct device_context *context,
                             const struct rankfit_float8_tensor *tensors, size_t count, bool casts)
{
    if (count > 0 && !tensors)
        return set_error(RANKFIT_ERROR_ARGUMENT, "`tensors` is NULL");
    for (size_t i = 0; i < count; i++) {
        rankfit_status status = casts ? check_cast(context, &tensors[i], tensors[i].count)
                                      : check_values(context, &tensors[i]);

        if (status)
            return count == 1 ? status
                              : set_error(status, "tensor %zu: %s", i, rankfit_last_error());
    }
    return RANKFIT_OK;
}

rankfit_status name_float8_error(const char *action, rankfit_status status)
{
    if (status >= RANKFIT_OK)
        return status;
    return set_error(status, "float8 %s: %s", action, rankfit_last_error());
}
