/* SplitMix64: the same numbers from the same seed on every rank and machine. */
#ifndef RANDOM_H
#define RANDOM_H

#include <stdint.h>

static inline uint64_t next_random(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15U;

    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}

/* From 0 to just under 1. */
static inline float next_fraction(uint64_t *state)
{
    return (float)(next_random(state) >> 40) * 0x1p-24F;
}

#endif
