/* The scontrol of a job of `rankfit sbatch`. Many scripts find their own folder by the Command of
 * `scontrol show job`, which for Slurm is where sbatch has read the script with its preamble. So
 * for the job's own entry, this shows the user's file there. */
#pragma once

#include <stdio.h>

#include "lib/base/text.h"

/* Returns scontrol's exit status. `error` is empty unless that could not run. */
int rf_scontrol_shim(char **argv, FILE *out, struct rf_message *error);
