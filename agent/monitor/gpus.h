/* Samples the utilisation and memory of the GPUs that the step was given, and of no other. NVML is
 * loaded at the first sample, if there is one to load. */
#pragma once

#include "lib/node/nvml_library.h"
#include "lib/records/writer.h"
#include "planner/request/bounds.h"

struct rf_gpu_usage {
    nvml_device_t device;
    char uuid[NVML_TEXT_SIZE];
    char name[NVML_TEXT_SIZE];
    double seconds, busy_seconds; /* over the samples that had a utilisation */
    double memory, peak_memory;   /* NAN until they are known */
};

/* Start from all zeros. */
struct rf_gpus_seen {
    struct rf_nvml nvml;
    bool is_opened;
    struct rf_gpu_usage *gpus;
    size_t count;
};

/* `seconds` have passed since the sample before. Without NVML it does nothing. */
void rf_gpus_sample(struct rf_gpus_seen *seen, double seconds);
/* For the next record to hold the GPUs, as a reader adds up the times of all records. */
void rf_gpus_restart(struct rf_gpus_seen *seen);
void rf_gpus_write(const struct rf_gpus_seen *seen, struct rf_writer *writer);
