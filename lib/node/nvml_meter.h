/* Reads what NVML tells of one GPU or MIG slice, whoever uses it. Each figure stands alone: one
 * that the driver, the GPU or the user's rights do not give is NAN. Shares are fractions. */
#pragma once

#include <sys/types.h>

#include "lib/node/nvml_library.h"

enum {
    RF_MOST_GPU_PROCESSES = 256
};

/* It lasts as long as the program. */
struct rf_gpu_meter {
    const struct rf_nvml *nvml;
    nvml_device_t device;
    /* What the reading before has left. */
    double joules;
    nvml_gpm_sample_t earlier, later;
    unsigned long long use_read_until;
    bool has_earlier;

    bool is_slice;
    char uuid[RF_NVML_TEXT_SIZE], name[RF_NVML_TEXT_SIZE];
};

struct rf_gpu_process {
    pid_t pid; /* It may be that of another pid namespace. */
    double memory;
    double utilisation; /* NAN until rf_gpu_meter_divide */
    bool uses_mps;
};

struct rf_gpu_reading {
    double utilisation, memory, used_memory; /* at present */
    double sm, tensor, joules;               /* since the reading before, at least 0.1 s ago */
    bool knows_processes, knows_mps;
    struct rf_gpu_process processes[RF_MOST_GPU_PROCESSES];
    size_t process_count;
};

bool rf_gpu_meter_open(struct rf_gpu_meter *meter, const struct rf_nvml *nvml,
                       nvml_device_t device);
void rf_gpu_meter_read(struct rf_gpu_meter *meter, struct rf_gpu_reading *reading);
/* Adds the utilisation of each process since the call before. */
void rf_gpu_meter_divide(struct rf_gpu_meter *meter, struct rf_gpu_reading *reading);
