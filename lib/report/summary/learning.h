/* Serves --dp-workers=auto. It looks among the user's summaries for the latest job that ran the
 * same training from the current folder, and takes the workers that its report suggests.
 *
 * The training is the one that RF_TRAINING_VARIABLE names. Without that, as for `rankfit plan` or a
 * script from a pipe, it learns only if the folder's suggestions are all of one training. */
#pragma once

#include "planner/request/request.h"

struct rf_learned rf_learned_workers(void);
/* Sets those workers in a request that has --dp-workers=auto. */
void rf_request_learn_workers(struct rf_request *request);
