/* A training log of the user's own, as JSON Lines or CSV. docs/duty-logs.md has the rules. */
#pragma once

#include "lib/base/string_list.h"

struct rf_duty_epoch {
    int64_t epoch;
    uint32_t world_size;
    double seconds;
    /* This epoch's increase; NAN if unknown. With a warning, it can be up to 2% more than
     * world_size x seconds. */
    double gpu_seconds;
};

struct rf_duty_log {
    struct rf_duty_epoch *epochs; /* as they ran: one that a resume repeated is there twice */
    size_t count;                 /* at least 1 */
    struct rf_strings warnings;
};

/* After a failure there is nothing to clear. */
bool rf_duty_log_read(const char *path, struct rf_duty_log *log, struct rf_message *error);
void rf_duty_log_clear(struct rf_duty_log *log);
