/* What several parts of a report ask of a world: whether it is a training or a side step, whether
 * all its ranks are known, and whether its end is the job's. */
#pragma once

#include "lib/records/records.h"

/* Ranks that left no record. They may have held their GPUs all the while. */
double rf_missing_ranks(const struct rf_world_record *world);
/* Whether any of its ranks has recorded a step. */
bool rf_world_has_trained(const struct rf_world_record *world);
/* False if the job was requeued or trained again after it, and for a search's candidate, as the
 * search goes on without it. */
bool rf_world_has_last_word(const struct rf_records *records, const struct rf_world_record *world);
