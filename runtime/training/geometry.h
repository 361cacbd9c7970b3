/* This module completes a batch geometry from the job's variables, and explains one that does not
 * add up. The arithmetic is in rankfit_geometry.h, where the planner can use it too. */
#ifndef RANKFIT_TRAINING_GEOMETRY_H
#define RANKFIT_TRAINING_GEOMETRY_H

#include "rankfit.h"

/* Gives the number of the job's data-parallel ranks, and this process's index among them. */
rankfit_status read_data_rank(uint32_t *size, uint32_t *index);

#endif
