/* The slurm executor's dealings with sbatch, squeue and scancel. */
#pragma once

#include "lib/search/state.h"

/* Drops what this process has inherited from a job, which would else pass to the next. */
void rf_jobs_clean_environment(void);

bool rf_jobs_write_script(const struct rf_search *search, struct rf_message *error);
/* Whether Slurm would take a try of that size. */
bool rf_jobs_test(const struct rf_search *search, uint32_t world_size, struct rf_message *error);
/* These give the job's id, or 0. */
uint32_t rf_jobs_submit_try(const struct rf_search *search, const struct rf_attempt *attempt,
                            struct rf_message *error);
/* A job that takes a turn once any running try has ended, in case that one could not. */
uint32_t rf_jobs_submit_guard(const struct rf_search *search, struct rf_message *error);

/* The user's jobs, as text for rf_jobs_state and then for free(); NULL if Slurm does not answer. */
char *rf_jobs_list(void);
/* Empty if Slurm does not know the try's job. It finds an id that never reached the state. */
struct rf_span rf_jobs_state(const char *list, const struct rf_search *search,
                             struct rf_attempt *attempt);

/* `flags` go to scancel, and end with NULL. */
void rf_jobs_cancel(const char *const *flags, const struct rf_strings *ids);
