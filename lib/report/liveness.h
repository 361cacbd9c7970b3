/* An allocation whose records have no end is either still running or was cut short. This module
 * finds out which, from Slurm or, for a run outside it, from the process and its last records. */
#pragma once

#include "lib/records/records.h"

/* Extends those that are running to the present. */
void rf_records_ask_if_running(struct rf_records *records);
