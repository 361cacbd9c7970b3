/* Serves --dp-workers=auto. It looks among the user's records for the latest job that was submitted
 * from the current folder, and takes the workers that its report suggests. */
#pragma once

#include "planner/request/request.h"

/* Under --dp-workers=auto, sets the workers that the user's latest report from this folder
 * suggests, if there is one. */
void rf_request_learn_workers(struct rf_request *request);
/* What that report suggests. */
struct rf_learned rf_learned_workers(void);
