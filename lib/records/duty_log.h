/* Reads a training log of the user's own, as JSON Lines or CSV, for a run that rankfit did not
 * measure. The log gives each epoch's GPU time and a running total of compute, from which a duty
 * follows. docs/formats.md has the rules. */
#pragma once

#include "lib/records/records.h"

struct rf_duty_log {
    /* The epochs stand in the order in which they ran, so one that a resume repeated is there
     * twice. With a warning, an epoch's compute can be up to 2% more than its seconds. */
    struct rf_epoch_record *epochs;
    size_t count; /* at least 1; in a very long log, an item stands for several epochs */
    struct rf_training_time known; /* the sum of the epochs that have a duty */
    struct rf_strings warnings;
};

/* After a failure there is nothing to clear. */
bool rf_duty_log_read(const char *path, struct rf_duty_log *log, struct rf_message *error);
void rf_duty_log_clear(struct rf_duty_log *log);
