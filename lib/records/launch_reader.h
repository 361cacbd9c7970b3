/* Reads the folder of one launch, which is a batch script, a step or a world, into worlds of ranks.
 *
 * A rank is known from two sides. The monitor's record has its processes' use, and the rank's own
 * progress record has its training's times. Either may be missing. Each is read into a draft, the
 * two drafts are joined by process id or else by rank, and the drafts are then sorted into worlds.
 */
#pragma once

#include "lib/records/pauses.h"
#include "lib/records/record_file.h"
#include "lib/records/records.h"

struct rf_sample {
    double time;
    double paused; /* seconds, since the rank began */
    struct rf_usage usage;
};

/* A rank as it is put together, or with `is_rest` the processes of a task that belong to no rank.
 */
struct rf_rank_draft {
    struct rf_rank_record rank;
    bool is_rest;
    bool rank_is_guessed; /* from the order in which processes were started */
    uint32_t pid;
    char *progress_name; /* how the name of its process's progress file would begin */
    struct rf_sample *samples;
    size_t sample_count;
    double first_batch, last_batch;
    struct rf_epoch_record *epochs;
    size_t epoch_count;
};

struct rf_launch_reading {
    struct rf_records *records;
    const char *folder;
    bool is_script;
    bool was_cancelled; /* Slurm was ending the job when the first of its tasks ended badly. */
    struct rf_rank_draft *drafts;
    size_t count;
    struct rf_pauses pauses;
    const char *lost_probe; /* what to say if nothing has recorded progress, or NULL */
};

void rf_lost_probe_line_read(struct rf_launch_reading *launch, const struct rf_record_file *lines);
/* Call it once the progress has been read. */
void rf_lost_probe_warn(const struct rf_launch_reading *launch);

struct rf_rank_draft rf_rank_draft_make(void);

/* Adds the monitor's groups to the drafts, its pauses to the launch, and its node to the records.
 */
void rf_monitor_file_read(struct rf_launch_reading *launch, const char *name);
/* Sets the usage of the whole life and of the steady state from the samples. */
void rf_rank_draft_sum_up(struct rf_rank_draft *draft);

/* What one progress record says, with the launch's pauses left out. */
struct rf_progress {
    const char *name; /* of its file */
    struct rf_rank_draft draft;
    bool is_probes; /* The program itself has not spoken in it. */
    bool only_infers;
    bool only_tells; /* of an exception, or that the probe is off; it shows no training */
};

/* After true, the caller frees the draft's epochs. */
bool rf_progress_file_read(const struct rf_launch_reading *launch, const char *name,
                           struct rf_progress *progress);
/* Reads the progress records among `names`, and adds each to the draft of its rank. */
void rf_launch_read_progress(struct rf_launch_reading *launch, const struct rf_strings *names);
