#ifndef RANKFIT_CLI_REPORT_LEARNING_H
#define RANKFIT_CLI_REPORT_LEARNING_H

#include "planner/request.h"

/* Under --dp-workers=auto, sets the workers that the user's latest report from this folder
 * suggests, if there is one. */
void rf_request_learn_workers(struct rf_request *request);

#endif
