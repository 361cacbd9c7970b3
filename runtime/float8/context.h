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

/* These take a count of 0 too. */
rankfit_status context_encode(const struct device_context *context, const struct encode_args *args);
rankfit_status context_decode(const struct device_context *context, const struct decode_args *args);

rankfit_status check_format(rankfit_dtype format);
rankfit_status check_value_type(rankfit_dtype dtype);

/* Fails unless each is aligned, in the device's memory, and apart from the others. */
rankfit_status check_buffers(const struct device_context *context, const struct buffer *buffers,
                             size_t count);

/* The same for the three buffers of a cast, in either direction, and for its type. */
rankfit_status check_cast(const struct device_context *context, const void *values,
                          size_t value_count, rankfit_dtype dtype, const uint8_t *codes,
                          size_t code_count, const float *scale);

/* Puts "float8 `action`: " before the thread's error, unless `status` is no error. */
rankfit_status name_float8_error(const char *action, rankfit_status status);

#endif
