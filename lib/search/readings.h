/* The results of scripts that print their metric, and who of them goes on.
 *
 * Such a script runs through many rungs in one try, and must not wait at any. So its runner decides
 * on the spot, from the readings of those that have got there before. It stores the reading with
 * that verdict, in a file for each rung that all runners share, as they may be jobs on other nodes.
 * The state takes a try's readings over when the try has ended. */
#pragma once

#include "lib/search/state.h"

struct rf_reading {
    double metric, seconds;
    struct rf_message note; /* if the metric is not that of the rung's very target */
    /* These are set when it is stored. Baselines are left out of the count, and always go on. */
    uint32_t place, count;
    bool goes_on;
};

bool rf_reading_store(const struct rf_search *search, uint32_t candidate, uint32_t rung,
                      struct rf_reading *reading, struct rf_message *error);
/* Whether any candidate has reached a rung, which shows that the pattern can match. */
bool rf_readings_exist(const struct rf_search *search);
/* Whether another candidate has done better in the last rung. */
bool rf_reading_is_beaten(const struct rf_search *search, uint32_t candidate);
/* Marks the rungs that the attempt's try has passed as done. Returns the attempt that the try had
 * then come to, which takes the first one's place, or else the last that is done. */
struct rf_attempt *rf_readings_apply(struct rf_search *search, struct rf_attempt *attempt);
