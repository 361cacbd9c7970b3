/* Where a call runs, and the checks of its arguments that all calls share. */
#ifndef RANKFIT_FLOAT8_PLACE_H
#define RANKFIT_FLOAT8_PLACE_H

#include "memory.h"
#include "processor.h"

struct place {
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
rankfit_status place_open(int device, rankfit_stream stream, struct place *place);

/* Between the place's memory and the host's, after the stream's work. It blocks. */
rankfit_status place_copy(const struct place *place, void *to, const void *from, size_t bytes);

/* These take a count of 0 too. */
rankfit_status place_encode(const struct place *place, const struct encode_job *job);
rankfit_status place_decode(const struct place *place, const struct decode_job *job);

rankfit_status check_format(rankfit_dtype format);
rankfit_status check_value_type(rankfit_dtype dtype);

/* An error unless each is aligned, in the place's memory, and apart from the others. */
rankfit_status check_buffers(const struct place *place, const struct buffer *buffers, size_t count);

/* The same for the three buffers of a cast, in either direction, and for its type. */
rankfit_status check_cast(const struct place *place, const void *values, size_t value_count,
                          rankfit_dtype dtype, const uint8_t *codes, size_t code_count,
                          const float *scale);

/* Puts "float8 `action`: " before the thread's error, unless `status` is no error. */
rankfit_status name_float8_error(const char *action, rankfit_status status);

#endif
