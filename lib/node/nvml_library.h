/* NVIDIA's management library, loaded at run time so that nothing needs a driver to start.
 * The declarations follow its reference, as nvml.h is not part of every toolkit. */
#pragma once

#include "lib/base/text.h"

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_DRIVER_NOT_LOADED = 9,
    NVML_TEXT_SIZE = 96 /* of a UUID or a name */
};

typedef struct nvml_device *nvml_device_t;

struct nvml_utilization {
    unsigned gpu, memory; /* percent */
};

struct nvml_memory {
    unsigned long long total, free, used;
};

struct rf_nvml {
    int (*init)(void);
    int (*shutdown)(void);
    const char *(*error_string)(int);
    int (*count)(unsigned *);
    int (*by_index)(unsigned, nvml_device_t *);
    int (*by_uuid)(const char *, nvml_device_t *);
    int (*cpu_affinity)(nvml_device_t, unsigned, unsigned long *);
    int (*uuid)(nvml_device_t, char *, unsigned);
    int (*name)(nvml_device_t, char *, unsigned);
    int (*utilization)(nvml_device_t, struct nvml_utilization *);
    int (*memory)(nvml_device_t, struct nvml_memory *);
    int (*parent_of_mig)(nvml_device_t, nvml_device_t *); /* NULL with an old driver */
};

/* NVML's status. After NVML_SUCCESS, call `shutdown`. */
int rf_nvml_start(struct rf_nvml *nvml);
/* `id` is an entry of CUDA_VISIBLE_DEVICES: an index or a UUID. */
bool rf_nvml_find(const struct rf_nvml *nvml, struct rf_span id, nvml_device_t *device);
