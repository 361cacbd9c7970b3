/* Running the rankfit command from sbatch, srun or salloc, for what a plugin should not do itself:
 * reading the user's search file and reports, and planning where the controller does not. It runs
 * as the user. planner/request/replies.h describes its replies. */
#pragma once

#include <slurm/spank.h>
#include <stdbool.h>

/* `argv` begins with "rankfit". Returns the command's output, for the caller to free. Otherwise it
 * returns NULL, and errno is 0 if the command ran and failed, as it has then said why. */
char *rf_rankfit_command_run(char *const *argv);

/* For --dp-search: sends job_submit the size that the file asks for. False after an error. */
bool rf_send_search_size(spank_t spank, const char *file);
/* For --dp-workers=auto: sends job_submit what the user's reports suggest, if that can be had. */
void rf_send_learned_workers(spank_t spank);
