#include "planner/host/nvml.h"

#include <dlfcn.h>
#include <string.h>

#include "planner/arithmetic.h"
#include "planner/gpus.h"

/* From NVML's reference; nvml.h is not part of every toolkit. */
enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_DRIVER_NOT_LOADED = 9
};
typedef struct nvml_device *nvml_device_t;

struct nvml {
    int (*init)(void);
    int (*shutdown)(void);
    const char *(*error_string)(int);
    int (*count)(unsigned *);
    int (*by_index)(unsigned, nvml_device_t *);
    int (*by_uuid)(const char *, nvml_device_t *);
    int (*parent_of_mig)(nvml_device_t, nvml_device_t *);
    int (*cpu_affinity)(nvml_device_t, unsigned, unsigned long *);
};

static bool find_function(void *library, const char *name, void *function_pointer)
{
    void *symbol = dlsym(library, name);

    memcpy(function_pointer, &symbol, sizeof(symbol));
    return symbol != NULL;
}

/* The library stays loaded: it may have started threads. */
static int start(struct nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);

    if (!library || !find_function(library, "nvmlInit_v2", &nvml->init) ||
        !find_function(library, "nvmlShutdown", &nvml->shutdown) ||
        !find_function(library, "nvmlErrorString", &nvml->error_string) ||
        !find_function(library, "nvmlDeviceGetCount_v2", &nvml->count) ||
        !find_function(library, "nvmlDeviceGetHandleByIndex_v2", &nvml->by_index) ||
        !find_function(library, "nvmlDeviceGetHandleByUUID", &nvml->by_uuid) ||
        !find_function(library, "nvmlDeviceGetCpuAffinity", &nvml->cpu_affinity))
        return NVML_ERROR_DRIVER_NOT_LOADED;
    find_function(library, "nvmlDeviceGetDeviceHandleFromMigDeviceHandle", &nvml->parent_of_mig);
    return nvml->init();
}

bool rf_nvml_count_gpus(uint32_t *count, struct rf_message *error)
{
    struct nvml nvml = {0};
    int status = start(&nvml);

    *count = 0;
    if (status == NVML_SUCCESS) {
        status = nvml.count(count);
        nvml.shutdown();
    }
    return status == NVML_SUCCESS || status == NVML_ERROR_DRIVER_NOT_LOADED ||
           RF_FAIL(error,
                   "the NVIDIA driver cannot list its GPUs: %s; check nvidia-smi, or set "
                   "CUDA_VISIBLE_DEVICES (empty for CPU ranks)",
                   nvml.error_string(status));
}

/* Like CUDA, NVML numbers only the GPUs that the job's cgroup lets it open. */
static bool find_device(const struct nvml *nvml, struct rf_span id, nvml_device_t *device)
{
    uint32_t index;
    char uuid[128];

    if (rf_span_to_count(id, UINT16_MAX, &index))
        return nvml->by_index(index, device) == NVML_SUCCESS;
    if (!rf_span_copy(id, uuid, sizeof(uuid)) || nvml->by_uuid(uuid, device) != NVML_SUCCESS)
        return false;
    return !rf_span_skip(&id, "MIG-") ||
           (nvml->parent_of_mig && nvml->parent_of_mig(*device, device) == NVML_SUCCESS);
}

void rf_nvml_locate_gpus(const char *ids, struct rf_binding *binding)
{
    uint32_t count = rf_min(rf_visible_gpu_count(ids), binding->count);
    struct nvml nvml = {0};

    if (count == 0 || start(&nvml) != NVML_SUCCESS)
        return;
    for (uint32_t i = 0; i < count; i++) {
        unsigned long mask[RF_CPU_MASK_WORDS] = {0};
        nvml_device_t device;

        if (find_device(&nvml, rf_visible_gpu_range(ids, i, 1), &device) &&
            nvml.cpu_affinity(device, RF_COUNT_OF(mask), mask) == NVML_SUCCESS)
            hwloc_bitmap_from_ulongs(binding->ranks[i].near_gpu, RF_COUNT_OF(mask), mask);
    }
    nvml.shutdown();
}
