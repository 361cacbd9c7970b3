#pragma once

#include "lib/report/diagnosis.h"

/* Adds "gpus", "nodes", "cpus", "workers" and "memory", each at its busiest moment, and warns of
 * memory that was nearly used up. Call it after rf_verdict_describe. */
void rf_resources_describe(const struct rf_records *records, const struct rf_verdict *verdict,
                           json_object *report);
