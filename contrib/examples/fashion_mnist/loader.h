/* Gives a rank its micro-batches in order, prepared ahead by worker threads. */
#ifndef LOADER_H
#define LOADER_H

#include "dataset.h"
#include "settings.h"

struct micro_batch {
    float *inputs; /* PIXELS for each sample */
    uint8_t *labels;
};

struct loader;

/* Each optimizer step holds the same samples at every world size. NULL if memory or threads ran
 * out. */
struct loader *loader_create(const struct dataset *dataset, const struct settings *settings,
                             int rank, int world_size);
void loader_destroy(struct loader *loader);

/* Valid until the next call. */
const struct micro_batch *loader_next(struct loader *loader);

#endif
