/* Candidates of a search may share a GPU. Each moment of it is then split evenly among those that
 * were on it, so that a report counts the GPU once. */
#pragma once

#include "lib/records/records.h"

/* Sets `neighbours` of the ranks whose worlds have a `shared_gpu`. */
void rf_records_count_neighbours(struct rf_records *records);
