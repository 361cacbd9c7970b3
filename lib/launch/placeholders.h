/* Fills in {workers} and the like in a rank's command, for programs that take flags and not
 * variables. {{workers}} gives the text {workers}. ${workers} and any other braces are left as they
 * are. In a search, {checkpoint_dir} and the like stand for the candidate's variables. */
#pragma once

#include "planner/ranks/launch.h"

/* Refuses a placeholder that the request gives no value. */
bool rf_placeholders_check(char *const *command, const struct rf_training *training,
                           struct rf_message *error);
/* Says whether the command is told the micro-batch, and nothing by which to accumulate. */
bool rf_placeholders_lose_batch(char *const *command);
/* For the caller to free. */
char *rf_placeholders_fill(const char *word, const struct rf_launch *launch, uint32_t rank);
