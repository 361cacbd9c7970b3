/* The trainer's files. Each function says what is wrong. */
#ifndef CHECKPOINT_H
#define CHECKPOINT_H

#include <stdio.h>

#include <rankfit.h>

#include "model.h"

/* All that a training needs to go on, at any world size. It is stored as it lies in memory. */
struct checkpoint {
    struct rankfit_sampler_state sampler;
    union parameters weights;
    union parameters momentum;
};

/* An earlier checkpoint in the folder stays whole until the new one is. */
bool checkpoint_write(const struct checkpoint *checkpoint, const char *folder);
bool checkpoint_read(struct checkpoint *checkpoint, const char *folder);

bool make_folder(const char *folder);
FILE *open_in(const char *folder, const char *name, const char *mode);

#endif
