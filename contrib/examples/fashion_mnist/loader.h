/* Gives a rank its micro-batches in order, prepared ahead by worker threads. */
#ifndef LOADER_H
#define LOADER_H

#include <rankfit.h>

#include "dataset.h"

struct micro_batch {
    uint64_t *samples;
    float *inputs; /* PIXELS for each sample */
    uint8_t *labels;
};

struct loader;

/* `first_step` counts over all epochs. NULL if memory or threads ran out. */
struct loader *loader_create(const struct dataset *dataset, const rankfit_sampler *sampler,
                             uint64_t first_step, int workers, bool augment);
void loader_destroy(struct loader *loader);

/* Valid until the next call. */
const struct micro_batch *loader_next(struct loader *loader);

#endif
