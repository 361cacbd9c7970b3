/* Submitting, following and stopping batch jobs, through `rankfit sbatch`, squeue and scancel.
 *
 * The caller may itself be a job. So these commands run without the variables that describe one,
 * which would otherwise pass to the next. */
#pragma once

#include "lib/base/string_list.h"

/* What is NULL or 0 is left to Slurm. A job is never requeued, as retrying is up to the caller. */
struct rf_batch_job {
    const struct rf_strings *script; /* The script's path, and then its arguments. */
    const char *directory, *name, *comment;
    const char *partition, *account, *qos, *time, *memory;
    const char *excluded; /* nodes, with commas between them */
    const char *begin;
    uint32_t world_size;
    uint32_t workers; /* RF_UNSET leaves it to the site. Without a world size, it is ignored. */
    const struct rf_strings *after; /* The job waits until any of these jobs has ended. */
};

/* Says whether Slurm would take the job. */
bool rf_batch_test(const struct rf_batch_job *job, struct rf_message *error);
/* Returns the job's id, or 0. */
uint32_t rf_batch_submit(const struct rf_batch_job *job, struct rf_message *error);
/* Cancels those of the jobs that are pending. Unless `signal_number` is 0, the running ones get
 * that signal, in their batch script alone: Slurm's own SIGTERM would reach srun too, which kills
 * the ranks before they have saved. */
void rf_batch_stop(const struct rf_strings *ids, int signal_number);

enum rf_batch_state {
    RF_BATCH_UNKNOWN, /* Slurm has forgotten the job, or never had it. */
    RF_BATCH_COMPLETED,
    RF_BATCH_FAILED,
    RF_BATCH_OUT_OF_MEMORY,
    RF_BATCH_CANCELLED,
    RF_BATCH_TIMEOUT,
    RF_BATCH_NODE_FAIL,
    RF_BATCH_PREEMPTED,
    RF_BATCH_BOOT_FAIL,
    RF_BATCH_DEADLINE,
    RF_BATCH_NOT_OVER
};

/* Returns Slurm's word for a job that is over, and else an empty one. */
const char *rf_batch_state_name(enum rf_batch_state state);

/* Returns the user's jobs for rf_queue_find, and then for free(); NULL if Slurm does not answer. */
char *rf_queue_read(void);
/* If `*id` is 0, it finds the job by its comment, and fills the id in. */
enum rf_batch_state rf_queue_find(const char *queue, uint32_t *id, const char *comment);
/* Gives the reason for which a job is pending, or an empty one if it only waits for its turn. */
struct rf_message rf_queue_reason(const char *queue, uint32_t id);
/* Says whether that reason will keep the job waiting for ever, as it is too large for a limit. */
bool rf_queue_reason_is_size(const char *queue, const char *reason);
/* Returns the highest id among the jobs that are not over, or 0. */
uint32_t rf_queue_newest(const char *queue);
