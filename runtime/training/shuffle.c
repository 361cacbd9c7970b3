#include "shuffle.h"

enum {
    ROUNDS = 8,
    /* Narrower halves would favour some orders of a small set. */
    LEAST_HALF_BITS = 3
};

/* The output function of SplitMix64. */
static uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

uint64_t mix_into(uint64_t key, uint64_t value)
{
    return scramble(scramble(key + 0x9e3779b97f4a7c15U) + value);
}

/* A Feistel network permutes the next power of four, and is repeated until it lands inside. */
uint64_t shuffled(uint64_t index, uint64_t count, uint64_t key)
{
    unsigned half_bits = LEAST_HALF_BITS;
    uint64_t mask;

    while (half_bits < 32 && (count - 1) >> 2 * half_bits)
        half_bits++;
    mask = (UINT64_C(1) << half_bits) - 1;
    do {
        for (uint64_t round = 0; round < ROUNDS; round++) {
            uint64_t low = index & mask;

            index = low << half_bits |
                    ((index >> half_bits ^ scramble(key ^ round << 32 ^ low)) & mask);
        }
    } while (index >= count);
    return index;
}
