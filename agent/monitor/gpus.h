/* Adds up what the job does with the GPUs that the step was given. NVML is loaded at the first
 * sample, if there is one to load.
 *
 * While a GPU has processes of another job, only the figures that NVML gives by process count.
 * Where it is not certain which GPUs are the step's, all are watched, and those on which the job
 * has had a process are recorded. */
#pragma once

#include "lib/node/nvml_meter.h"
#include "lib/records/writer.h"
#include "planner/request/bounds.h"

/* As in struct rf_device_record. Times are on CLOCK_BOOTTIME, and a sum is NAN until it has a term.
 */
struct rf_gpu_sums {
    double watched_seconds, used_seconds, shared_seconds;
    double seconds, busy_seconds;
    double gpm_seconds, sm_seconds, tensor_seconds;
    double joules;
};

struct rf_gpu_usage {
    struct rf_gpu_meter meter;
    char id[RF_NAME_SIZE];
    bool is_jobs;
    struct rf_gpu_sums sums;
    double busy_at, worked_at, memory, peak_memory;
};

/* Start from all zeros, but for `is_member`. */
struct rf_gpus_seen {
    bool (*is_member)(pid_t pid); /* whether this monitor measures that process */
    struct rf_nvml nvml;
    bool is_opened;
    struct rf_gpu_usage *gpus;
    size_t count;
    double from; /* when the sums begin */
};

/* Of the time `since` the sample before, the job was `paused` for so long. Without NVML it does
 * nothing. */
void rf_gpus_sample(struct rf_gpus_seen *seen, double since, double now, double paused);
/* For the next record to hold the GPUs, as a reader adds up the times of all records. */
void rf_gpus_restart(struct rf_gpus_seen *seen);
void rf_gpus_write(const struct rf_gpus_seen *seen, struct rf_writer *writer);
