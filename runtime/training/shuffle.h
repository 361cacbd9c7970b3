/* The sampler shuffles with this seeded permutation, which computes one index at a time and needs
 * no table. Saved sampler states count on its order, so that may never change. */
#ifndef RANKFIT_TRAINING_SHUFFLE_H
#define RANKFIT_TRAINING_SHUFFLE_H

#include <stdint.h>

/* A key that depends on every bit of both. */
uint64_t mix_into(uint64_t key, uint64_t value);

/* Where `index` goes among `count` places. */
uint64_t shuffled(uint64_t index, uint64_t count, uint64_t key);

#endif
