/* A processor runs the operations of args.h. The one for the CPU is part of librankfit, and the one
 * for GPUs is a module that is loaded on first use. This is their table of functions. It may change
 * with any version, so librankfit loads only a module of its own. */
#ifndef RANKFIT_FLOAT8_PROCESSOR_H
#define RANKFIT_FLOAT8_PROCESSOR_H

#include "args.h"
#include "backend.h"

/* Says where an operation runs, and where its failure is reported. */
struct queue {
    int device;
    rankfit_stream stream;
    struct failure *failure;
};

struct processor {
    const char *version;
    const struct device_memory *memory; /* NULL for the host */
    size_t most_tensors;                /* in one operation; never above TENSORS_PER_LAUNCH */

    /* Fails unless the device can be used. It comes first in every public call. */
    rankfit_status (*open)(const struct queue *queue);
    /* Blocks until the queue's work has ended. */
    rankfit_status (*wait)(const struct queue *queue);

    /* Each takes 1 to `most_tensors` tensors, in no certain order. A tensor may be empty. */
    rankfit_status (*encode)(const struct queue *queue, const struct encode_args *args,
                             size_t count);
    rankfit_status (*decode)(const struct queue *queue, const struct decode_args *args,
                             size_t count);
    rankfit_status (*scale)(const struct queue *queue, const struct scale_args *args, size_t count);
    rankfit_status (*sync)(const struct queue *queue, const struct sync_args *args);
};

extern const struct processor HOST_PROCESSOR;

/* What the module exports, beside the table of narrow.h. */
extern const struct processor rankfit_float8_cuda __attribute__((visibility("default")));

#endif
