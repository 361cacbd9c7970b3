/* The variables by which a task is measured: its folder of records, and the probe on PYTHONPATH.
 *
 * They pass from a batch script to its steps, where each task gets its own. They must not pass to
 * another job. A user may also name a folder of records, so a mark says when it is rankfit's. */
#pragma once

#include "planner/ranks/variables.h"

/* Python loads agent/probe from a folder of this name. */
#define RF_PROBE_NAME "rankfit-probe"
/* The folder that a rank's progress records go to. */
#define RF_RECORDS_VARIABLE "RANKFIT_RECORDS"
/* The mark, which holds the job and the step of the task that is measured. With this prefix it
 * reaches a step under --export=NONE too. */
#define RF_MEASURED_VARIABLE "SLURM_RANKFIT_MEASURED"

void rf_variables_set_records(struct rf_variables *variables, const char *folder);
/* Whether a monitor measures this very task, or at least one that has started its step. */
bool rf_variables_are_of_measured_task(const struct rf_variables *variables);
bool rf_variables_are_of_measured_job(const struct rf_variables *variables);
/* For a task that is not to be measured. A folder that the user has named stays. */
void rf_variables_unset_records(struct rf_variables *variables);

/* Puts `probe` first on PYTHONPATH, and there alone, if the inherited variables have records, a
 * guard or workers for the loader. Otherwise it takes the probe off. */
void rf_variables_place_probe(struct rf_variables *variables, const char *probe);

/* For the environment of a new job: it gets neither the records nor the probe. */
void rf_variables_leave_job(struct rf_variables *variables);
