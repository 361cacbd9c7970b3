/* Names the training that a command starts, so that --dp-workers=auto learns from the same one.
 *
 * The name is the command's scripts and Python modules, each with a subcommand that follows it, as
 * in "train.py" or "main.py fit". Launchers, options and numbers are left out, since those change
 * from one try to the next. A command without a script is named by its plain words.
 *
 * sbatch, srun and salloc name a job when they submit it, and it keeps that name in a variable. So
 * the name that is recorded is the very one that the next submission looks for. */
#pragma once

#include "lib/base/text.h"

/* Under --export=NONE only names that begin with SLURM_ get through. */
#define RF_TRAINING_VARIABLE "SLURM_RANKFIT_TRAINING"

/* The name is empty if there is no command. A word may be a whole line of shell, as in --wrap. */
struct rf_message rf_training_name(char *const *command);
/* Sets the variable in this process, unless the job that it runs in has a name already. */
void rf_training_name_adopt(char *const *command);
