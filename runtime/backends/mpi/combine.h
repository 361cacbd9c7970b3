/* The MPI backend does the arithmetic of large reductions itself, and of the types that MPI lacks.
 * This is that arithmetic, as vectorised loops on the host. */
#ifndef RANKFIT_MPI_COMBINE_H
#define RANKFIT_MPI_COMBINE_H

#include "rankfit.h"

/* Reduces the parts in their order into `output`, which may be one of them. An average divides by
 * `ranks`. 16-bit floats are reduced as float32 and rounded once. */
void combine(void *output, const void *const *parts, int part_count, size_t count,
             rankfit_dtype dtype, rankfit_op op, int ranks);

#endif
