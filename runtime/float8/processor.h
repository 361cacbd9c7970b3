/* The table of functions that runs jobs: on the CPU, or from a module on GPUs. It is private to one
 * version. */
#ifndef RANKFIT_FLOAT8_PROCESSOR_H
#define RANKFIT_FLOAT8_PROCESSOR_H

#include "args.h"
#include "backend.h"

/* Where a job runs, and who hears of its failure. */
struct queue {
    int device;
    rankfit_stream stream;
    struct failure *failure;
};

struct processor {
    const char *version;
    const struct device_memory *memory; /* NULL for the host */

    /* An error unless the device can run jobs. It comes first in every public call. */
    rankfit_status (*open)(const struct queue *queue);
    /* Blocks until the queue's work has ended. */
    rankfit_status (*wait)(const struct queue *queue);

    /* Counts are not 0. */
    rankfit_status (*encode)(const struct queue *queue, const struct encode_args *args);
    rankfit_status (*decode)(const struct queue *queue, const struct decode_args *args);
    rankfit_status (*scale)(const struct queue *queue, const struct scale_args *args);
    rankfit_status (*sync)(const struct queue *queue, const struct sync_args *args);
};

extern const struct processor HOST_PROCESSOR;

/* The one symbol that the module exports. */
extern const struct processor rankfit_float8_cuda __attribute__((visibility("default")));

#endif
