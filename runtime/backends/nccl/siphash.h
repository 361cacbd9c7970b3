/* The bootstrap signs its messages with SipHash-2-4, a keyed hash for short inputs. It is written
 * out here because libc has no such hash, and a node may have no libcrypto. */
#ifndef RANKFIT_SIPHASH_H
#define RANKFIT_SIPHASH_H

#include <stddef.h>
#include <stdint.h>

struct siphash_key {
    uint64_t low;
    uint64_t high;
};

uint64_t siphash(struct siphash_key key, const void *message, size_t length);

#endif
