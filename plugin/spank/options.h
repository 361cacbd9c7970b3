/* This gives sbatch, srun and salloc the --dp- options of rf_options. It checks each value as Slurm
 * parses it, and keeps it for the later hooks of the same process. */
#pragma once

#include <slurm/spank.h>

#include "planner/ranks/variables.h"
#include "planner/request/request.h"

void rf_options_register(spank_t spank);
void rf_options_are_of_new_job(void);
/* Whether they ask for a size. --dp-report alone does not on a step, nor at a site that watches GPU
 * jobs, where it is how a plain job says whether it is measured. */
bool rf_options_given(void);
/* Whether the options leave the job's tasks to Slurm, as neither worlds nor a search is given. */
bool rf_options_keep_tasks(void);
/* NULL if it was not given. */
const char *rf_options_value(enum rf_option_id option);
/* All of them, by enum rf_option_id. */
const char *const *rf_options_values(void);
/* A request of those options alone. */
struct rf_request rf_options_request(void);

/* Slurm hands a job's options on to every srun and sbatch inside it, where they would look typed.
 * This unsets those variables, and the others that the plugins pass around. */
void rf_options_unset_inherited(struct rf_variables *variables);
