/* Utilisation and memory of the GPUs that the task was given, and of no other. */
#ifndef RANKFIT_CLI_MONITOR_GPUS_H
#define RANKFIT_CLI_MONITOR_GPUS_H

#include "cli/records/writer.h"
#include "planner/bounds.h"
#include "planner/host/nvml_library.h"

struct rf_gpu_watch {
    nvml_device_t device;
    char uuid[NVML_TEXT_SIZE];
    char name[NVML_TEXT_SIZE];
    double seconds, busy_seconds; /* over the samples that had a utilisation */
    double memory, peak_memory;   /* NAN until they are known */
};

/* Start from all zeros. */
struct rf_gpu_watches {
    struct rf_nvml nvml;
    bool is_opened;
    struct rf_gpu_watch *gpus;
    size_t count;
};

/* `seconds` have passed since the sample before. Without NVML it does nothing. */
void rf_gpus_sample(struct rf_gpu_watches *watches, double seconds);
void rf_gpus_write(const struct rf_gpu_watches *watches, struct rf_writer *writer);

#endif
