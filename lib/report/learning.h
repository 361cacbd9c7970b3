/* Serves --dp-workers=auto. It looks among the user's records for the latest job that was submitted
 * from the current folder, and takes the workers that its report suggests. */
#pragma once

#include "planner/request/request.h"

struct rf_learned rf_learned_workers(void);
/* Sets those workers in a request that has --dp-workers=auto. */
void rf_request_learn_workers(struct rf_request *request);
