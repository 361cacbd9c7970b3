/* The files of one launch, on their way to becoming worlds. */
#pragma once

#include "lib/records/record_file.h"
#include "lib/records/records.h"

struct rf_sample {
    double time;
    struct rf_usage usage;
};

/* A rank as it is put together. */
struct rf_sighting {
    struct rf_rank_record rank;
    bool is_rest;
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
    struct rf_sighting *sightings;
    size_t count;
};

struct rf_sighting rf_sighting_make(void);

/* Adds the monitor's groups to the sightings, and its GPUs to the records. */
void rf_monitor_file_read(struct rf_launch_reading *launch, const char *name);
/* Sets the usage of the whole life and of the steady state from the samples. */
void rf_sighting_sum_up(struct rf_sighting *sighting);

/* One process's progress, as a sighting of its own. */
bool rf_progress_file_read(const struct rf_launch_reading *launch, const char *name,
                           struct rf_sighting *sighting);
