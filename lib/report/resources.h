/* The part of the report that compares what was planned, granted and used. A search's jobs and a
 * job's ranks overlap in time, so each figure is that of the busiest moment. */
#pragma once

#include "lib/report/verdict/verdict.h"

double rf_kilowatt_hours(double joules);

/* Adds "gpus", "gpus_used", "energy_kwh", "nodes", "cpus", "workers" and "memory", and warns of
 * memory that was nearly used up. Call it after rf_verdict_describe. */
void rf_resources_describe(const struct rf_records *records, const struct rf_verdict *verdict,
                           json_object *report);
