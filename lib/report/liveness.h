/* An allocation whose records have no end is either still running or was cut short. This module
 * finds out which, from Slurm or, for a run outside it, from the process and its last records. */
#pragma once

#include "lib/records/records.h"

/* Extends those that are running to the present. */
void rf_records_ask_if_running(struct rf_records *records);
/* The same for the latest allocation, for a caller who knows that it runs. */
void rf_records_set_running(struct rf_records *records);
/* Warns of ranks whose records stop before their job's end. A job that runs or was cut short says
 * so itself. */
void rf_records_warn_of_open_ranks(struct rf_records *records);

/* Whether a process that wrote at that time may be due to write again. */
bool rf_was_heard_lately(double time);
/* Whether a run outside Slurm was on this machine, and a process still has its id. */
bool rf_run_has_process(const struct rf_allocation_record *allocation);
