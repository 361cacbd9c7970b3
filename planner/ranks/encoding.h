/* A plan, a launch or a watch as one word of text, for admin_comment and the environment:
 *
 *     rankfit:1;worlds=4,4;workers=6;nodes=2;...
 *
 * Queued jobs outlive an upgrade, so keys are only ever added, and a reader skips unknown ones.
 * The decoders trust nothing: a user can put any text into the environment. */
#pragma once

#include "planner/ranks/monitor_settings.h"

/* In a batch script and salloc's shell. It stands in for the plan in the job's admin_comment where
 * a site's plugin or script has overwritten that. A user who changes it misleads only themselves.
 */
#define RF_JOB_PLAN_VARIABLE "RANKFIT_PLAN"

enum {
    RF_ENCODED_PLAN_SIZE = 6 * RF_MAX_WORLDS + 640,
    RF_ENCODED_LAUNCH_SIZE = 1024,
    RF_ENCODED_WATCH_SIZE = 512
};

void rf_plan_encode(const struct rf_plan *plan, struct rf_text *text);
/* Reads the last plan in `text`, which may be NULL and may hold other words too. */
bool rf_plan_decode(const char *text, struct rf_plan *plan);

void rf_launch_encode(const struct rf_launch *launch, struct rf_text *text);
bool rf_launch_decode(const char *text, struct rf_launch *launch);

void rf_watch_encode(const struct rf_monitor_settings *watch, struct rf_text *text);
bool rf_watch_decode(const char *text, struct rf_monitor_settings *watch);
