/* Each public float8 call begins by opening a context for its device, which holds that device's
 * functions, its memory and the caller's stream. The checks that all calls make of their arguments
 * are here too. */
#ifndef RANKFIT_FLOAT8_CONTEXT_H
#define RANKFIT_FLOAT8_CONTEXT_H

#include "memory.h"
#include "processor.h"

struct device_context {
    const struct processor *processor;
    struct memory memory;
    struct queue queue;
};

/* One of a call's arguments. */
struct buffer {
    const char *name;
    const void *start;
    size_t count;
    size_t element_bytes;
};

/* For a GPU, the first call loads the kernels. */
rankfit_status context_open(int device, rankfit_stream stream, struct device_context *context);

/* Copies between the device's memory and the host's, after the stream's work. It blocks. */
rankfit_status context_copy(const struct device_context *context, void *to, const void *from,
                            size_t bytes);

/* How many of the `left` tensors of a list go into the next operation. */
size_t context_take(const struct device_context *context, size_t left);

static inline struct encode_args encoding_of(const struct rankfit_float8_tensor *tensor,
                                             rankfit_dtype format, amax_bits *amax)
{
    return (struct encode_args){tensor->values, tensor->count, tensor->dtype, format,
                                tensor->codes,  tensor->scale, amax,          NULL};
}

rankfit_status check_format(rankfit_dtype format);
rankfit_status check_value_type(rankfit_dtype dtype);

/* Fails unless each is aligned, in the device's memory, and apart from the others. */
rankfit_status check_buffers(const struct device_context *context, const struct buffer *buffers,
                             size_t count);

/* The same for the buffers of a cast, in either direction, and for its type. */
rankfit_status check_cast(const struct device_context *context,
                          const struct rankfit_float8_tensor *tensor, size_t code_count);

/* The same for each of a list. Without `casts`, only the values count. */
rankfit_status check_tensors(const struct device_context *context,
                             const struct rankfit_float8_tensor *tensors, size_t count, bool casts);

/* Puts "float8 `action`: " before the thread's error, unless `status` is no error. */
rankfit_status name_float8_error(const char *action, rankfit_status status);

#endif
