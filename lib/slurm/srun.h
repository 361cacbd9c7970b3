/* All that rankfit knows of srun: the flags and the environment of a step of its own, how to signal
 * that step, and what srun's messages mean. */
#pragma once

#include "lib/base/string_list.h"
#include "lib/slurm/allocation.h"

/* One world as a step of the job. */
struct rf_srun_step {
    const struct rf_allocation *job;
    const struct rf_placed_world *placed;
    uint32_t cpus_per_task;
    const char *input;    /* The tasks that get srun's standard input, or NULL. */
    const char *cpu_bind; /* The user's --cpu-bind, or NULL. */
};

/* These add srun and its flags to `words`, and ready `environment` for it. For a world, the tasks'
 * errors go to srun's descriptor 3, so that no rank's text can pass for a message of srun's. */
void rf_srun_world(const struct rf_srun_step *step, struct rf_strings *words,
                   struct rf_strings *environment);
void rf_srun_once_per_node(const struct rf_allocation *job, struct rf_strings *words,
                           struct rf_strings *environment);

/* Returns srun's help, which lists the options of the site's plugins, for the caller to free. */
char *rf_srun_help(struct rf_message *error);
/* The signal goes through scancel, as srun would answer SIGTERM by killing its tasks outright, and
 * SIGINT with a status line. Slurm refuses once the job is ending. */
bool rf_step_signal(uint32_t job_id, uint32_t step_id, int signal_number);

/* Bad news of a step. It has either lost nodes or tasks that have failed. */
struct rf_srun_news {
    struct rf_span lost_nodes;
    struct rf_span tasks; /* as in 1 or 0-3,7 */
    bool several;
    uint32_t first_task;
    int status; /* as wait() would give it */
    bool out_of_memory;
};

/* Returns false for any other line of srun's. */
bool rf_srun_read_message(struct rf_span line, struct rf_srun_news *news);
/* Whether a log has slurmstepd's or srun's word that the kernel killed a process for memory. */
bool rf_log_shows_memory_kill(const char *log);
