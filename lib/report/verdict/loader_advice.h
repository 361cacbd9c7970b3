/* Words a need for the user. How a loader gets its workers depends on the job: the probe sets or
 * tunes them, or has left the loader alone for a reason with a fix of its own, or knows nothing of
 * it. */
#pragma once

#include "lib/report/verdict/need.h"

/* Adds "loader", and evidence of what the probe did with it. */
void rf_tell_of_loader_count(const struct rf_loader_record *loader, double cpus_for_auto,
                             json_object *report);
/* Adds to "advice" and "suggested_options". Unless `is_the_cure`, the diagnosis is about something
 * else, and the need is only mentioned. */
void rf_advise_of_need(const struct rf_facts *facts, const struct rf_need *need, bool is_the_cure,
                       json_object *report);
/* The note of the next submission names this figure, so the report must too. */
void rf_tell_what_auto_takes(const struct rf_need *need, json_object *report);
/* Of workers that do not match the plan, and of CPUs that the plan could not get. */
void rf_warn_of_workers(const struct rf_facts *facts, const struct rf_need *need,
                        json_object *report);
