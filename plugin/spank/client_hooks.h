/* The hooks that run in Slurm's client commands, sbatch, srun and salloc, as the user and before
 * they submit. They drop what an enclosing job has left in the environment, and then hand on: a new
 * job to advice.h or plan_query.h, and a step of an existing job to srun_step.h. */
#pragma once

#include <slurm/spank.h>
#include <stdbool.h>

void rf_client_start(spank_t spank);
/* May replace the process. Returns false after printing a refusal. */
bool rf_client_options_parsed(spank_t spank);
