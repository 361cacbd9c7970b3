#ifndef RANKFIT_TRAINING_GEOMETRY_H
#define RANKFIT_TRAINING_GEOMETRY_H

#include "rankfit.h"

/* This process's place among the job's data-parallel ranks. */
rankfit_status read_data_rank(uint32_t *size, uint32_t *index);

#endif
