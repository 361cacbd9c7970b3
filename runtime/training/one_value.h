/* The loss weights and the agreement to stop each reduce one number over the ranks. That number is
 * on the host, where rankfit_all_reduce() would refuse it under NCCL. */
#ifndef RANKFIT_TRAINING_ONE_VALUE_H
#define RANKFIT_TRAINING_ONE_VALUE_H

#include "backend.h"

/* Describes the all-reduce, and makes the checks that come before it. */
rankfit_status prepare_one(rankfit_group *group, void *value, rankfit_dtype dtype, rankfit_op op,
                           rankfit_stream stream, struct call *call);

/* A blocking all-reduce of one element in host memory, on either backend. */
rankfit_status all_reduce_one(rankfit_group *group, void *value, rankfit_dtype dtype, rankfit_op op,
                              rankfit_stream stream);

#endif
