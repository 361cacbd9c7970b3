/* These functions give the sizes of the element types, and the names of types and reductions for
 * error messages. */
#ifndef RANKFIT_DTYPE_H
#define RANKFIT_DTYPE_H

#include "rankfit.h"

/* Each takes any number: an unknown type has size 0, and the name "unknown". */
size_t dtype_size(rankfit_dtype dtype);
const char *dtype_name(rankfit_dtype dtype);
const char *op_name(rankfit_op op);

static inline bool dtype_reducible(rankfit_dtype dtype)
{
    return (unsigned)dtype <= RANKFIT_UINT8;
}

#endif
