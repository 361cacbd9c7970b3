/* NVIDIA's management library, loaded at run time so that nothing needs a driver to start. nvml.h
 * is not part of every toolkit, so the little that rankfit uses is declared here, and a test
 * compiles it against that header. */
#pragma once

#include "lib/base/text.h"

enum {
    RF_NVML_SUCCESS = 0,
    RF_NVML_NOT_FOUND = 6,
    RF_NVML_DRIVER_NOT_LOADED = 9,
    RF_NVML_TEXT_SIZE = 96, /* of a UUID or a name */
    RF_NVML_GPM_VERSION = 1,
    RF_NVML_GPM_SM_ACTIVITY = 2,
    RF_NVML_GPM_TENSOR_ACTIVITY = 5,
    RF_NVML_GPM_METRICS = 1024 /* NVIDIA's own list grows with each release. */
};

typedef struct nvml_device *nvml_device_t;
typedef struct nvml_gpm_sample *nvml_gpm_sample_t;

typedef struct {
    unsigned gpu, memory; /* percent */
} nvml_utilization_t;

typedef struct {
    unsigned long long total, free, used;
} nvml_memory_t;

typedef struct {
    unsigned pid;
    unsigned long long memory; /* all bits set if it is not known */
    unsigned gpu_instance, compute_instance;
} nvml_process_t;

typedef struct {
    unsigned pid;
    unsigned long long time; /* in microseconds */
    unsigned sm, memory, encoder, decoder;
} nvml_process_use_t;

typedef struct {
    unsigned id;
    int status;
    double value; /* percent */
    char *names[3];
} nvml_gpm_metric_t;

typedef struct {
    unsigned version, count;
    nvml_gpm_sample_t earlier, later;
    nvml_gpm_metric_t metrics[RF_NVML_GPM_METRICS];
} nvml_gpm_query_t;

/* Each row has the member of struct rf_nvml, NVML's name and the parameters. All return a status.
 */
#define RF_NVML_NEEDED(ROW)                                                               \
    ROW(init, nvmlInit_v2, void)                                                          \
    ROW(shutdown, nvmlShutdown, void)                                                     \
    ROW(count, nvmlDeviceGetCount_v2, unsigned *)                                         \
    ROW(by_index, nvmlDeviceGetHandleByIndex_v2, unsigned, nvml_device_t *)               \
    ROW(by_uuid, nvmlDeviceGetHandleByUUID, const char *, nvml_device_t *)                \
    ROW(cpu_affinity, nvmlDeviceGetCpuAffinity, nvml_device_t, unsigned, unsigned long *) \
    ROW(uuid, nvmlDeviceGetUUID, nvml_device_t, char *, unsigned)                         \
    ROW(name, nvmlDeviceGetName, nvml_device_t, char *, unsigned)                         \
    ROW(utilization, nvmlDeviceGetUtilizationRates, nvml_device_t, nvml_utilization_t *)  \
    ROW(memory, nvmlDeviceGetMemoryInfo, nvml_device_t, nvml_memory_t *)

/* An older driver lacks some of these, so call them through RF_NVML_TRY. */
#define RF_NVML_OPTIONAL(ROW)                                                                 \
    ROW(parent_of_mig, nvmlDeviceGetDeviceHandleFromMigDeviceHandle, nvml_device_t,           \
        nvml_device_t *)                                                                      \
    ROW(gpu_instance, nvmlDeviceGetGpuInstanceId, nvml_device_t, unsigned *)                  \
    ROW(energy, nvmlDeviceGetTotalEnergyConsumption, nvml_device_t, unsigned long long *)     \
    ROW(processes, nvmlDeviceGetComputeRunningProcesses_v3, nvml_device_t, unsigned *,        \
        nvml_process_t *)                                                                     \
    ROW(mps_processes, nvmlDeviceGetMPSComputeRunningProcesses_v3, nvml_device_t, unsigned *, \
        nvml_process_t *)                                                                     \
    ROW(process_use, nvmlDeviceGetProcessUtilization, nvml_device_t, nvml_process_use_t *,    \
        unsigned *, unsigned long long)                                                       \
    ROW(gpm_allocate, nvmlGpmSampleAlloc, nvml_gpm_sample_t *)                                \
    ROW(gpm_sample, nvmlGpmSampleGet, nvml_device_t, nvml_gpm_sample_t)                       \
    ROW(gpm_mig_sample, nvmlGpmMigSampleGet, nvml_device_t, unsigned, nvml_gpm_sample_t)      \
    ROW(gpm_metrics, nvmlGpmMetricsGet, nvml_gpm_query_t *)

/* Whether the driver has that function, and it has succeeded. */
#define RF_NVML_TRY(function, ...) ((function) && (function)(__VA_ARGS__) == RF_NVML_SUCCESS)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration */
#define RF_NVML_MEMBER(member, symbol, ...) int (*member)(__VA_ARGS__);

struct rf_nvml {
    const char *(*error_string)(int);
    RF_NVML_NEEDED(RF_NVML_MEMBER)
    RF_NVML_OPTIONAL(RF_NVML_MEMBER)
};

/* NVML's status. After RF_NVML_SUCCESS, call `shutdown`. */
int rf_nvml_start(struct rf_nvml *nvml);
/* Whether an index means the same GPU to NVML as to a program whose CUDA_DEVICE_ORDER is `order`,
 * which may be NULL. A UUID always does. */
bool rf_nvml_counts_like_cuda(const struct rf_nvml *nvml, const char *order);
/* For these two, `id` is an entry of CUDA_VISIBLE_DEVICES: an index or a UUID. */
bool rf_nvml_is_index(struct rf_span id);
bool rf_nvml_find(const struct rf_nvml *nvml, struct rf_span id, nvml_device_t *device);
