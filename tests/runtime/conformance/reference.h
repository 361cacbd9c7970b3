/* The serial reference. Any rank can work out any other's data, and so the right result. */
#ifndef RANKFIT_TESTS_REFERENCE_H
#define RANKFIT_TESTS_REFERENCE_H

#include "../support/rank.h"

/* Elements `first` to `first + count` of the endless tensor that `seed` names. Floats that can be
 * reduced are such that sums over 16 ranks are exact in any order; all else is random bits. */
void fill_tensor(void *data, size_t first, size_t count, rankfit_dtype dtype, uint64_t seed);

/* Fails unless `result` is the reduction of the `ranks` parts. Only an average of floats may differ
 * from it, by its roundings. */
void check_reduction(const void *result, void *const *parts, int ranks, size_t count,
                     rankfit_dtype dtype, rankfit_op op);

#endif
