/* A pack is several sequences of tokens laid end to end. This module joins packs into the input of
 * one forward pass, and shares its check of their boundaries with the loss weights. */
#ifndef RANKFIT_TRAINING_PACKING_H
#define RANKFIT_TRAINING_PACKING_H

#include "rankfit.h"

/* An error unless the boundaries rise from 0 and stay within `length`. Messages call their owner
 * `kind` and `number`. */
rankfit_status check_boundaries(const char *kind, size_t number, const int32_t *boundaries,
                                size_t count, size_t length);

#endif
