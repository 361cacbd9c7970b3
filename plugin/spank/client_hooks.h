/* What sbatch, srun and salloc do before they submit. All of it runs as the user. */
#pragma once

#include <slurm/spank.h>
#include <stdbool.h>

void rf_client_start(spank_t spank);
/* May replace the process. Returns false after printing a refusal. */
bool rf_client_options_parsed(spank_t spank);
