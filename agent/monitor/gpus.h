/* Utilisation and memory of the GPUs that the task was given, and of no other. */
#pragma once

#include "lib/node/nvml_library.h"
#include "lib/records/writer.h"
#include "planner/request/bounds.h"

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
