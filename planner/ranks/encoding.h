/* How a plan is stored in a job's admin_comment and environment, and how srun describes a world to
 * its tasks. Each is one word of codec.h.
 *
 * Queued jobs outlive an upgrade, so keys are only ever added. The decoders check all that later
 * code relies on, as a user can put any text into the environment. */
#pragma once

#include "planner/ranks/launch.h"
#include "planner/sizing/plan.h"

/* A batch script and salloc's shell have the plan here, in case a site's plugin or script has
 * overwritten the admin_comment. A user who changes it misleads only themselves. */
#define RF_JOB_PLAN_VARIABLE "RANKFIT_PLAN"

enum {
    RF_ENCODED_PLAN_SIZE = 6 * RF_MAX_WORLDS + 640,
    RF_ENCODED_LAUNCH_SIZE = 1024
};

void rf_plan_encode(const struct rf_plan *plan, struct rf_text *text);
/* Reads the last plan in `text`, which may be NULL and may hold other words too. */
bool rf_plan_decode(const char *text, struct rf_plan *plan);

void rf_launch_encode(const struct rf_launch *launch, struct rf_text *text);
bool rf_launch_decode(const char *text, struct rf_launch *launch);
