#include "lib/node/nvml_library.h"

#include <dlfcn.h>
#include <string.h>

static bool find_function(void *library, const char *name, void *function_pointer)
{
    void *symbol = dlsym(library, name);

    memcpy(function_pointer, &symbol, sizeof(symbol));
    return symbol != NULL;
}

/* The library stays loaded: it may have started threads. */
int rf_nvml_start(struct rf_nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);

    if (!library || !find_function(library, "nvmlInit_v2", &nvml->init) ||
        !find_function(library, "nvmlShutdown", &nvml->shutdown) ||
        !find_function(library, "nvmlErrorString", &nvml->error_string) ||
        !find_function(library, "nvmlDeviceGetCount_v2", &nvml->count) ||
        !find_function(library, "nvmlDeviceGetHandleByIndex_v2", &nvml->by_index) ||
        !find_function(library, "nvmlDeviceGetHandleByUUID", &nvml->by_uuid) ||
        !find_function(library, "nvmlDeviceGetCpuAffinity", &nvml->cpu_affinity) ||
        !find_function(library, "nvmlDeviceGetUUID", &nvml->uuid) ||
        !find_function(library, "nvmlDeviceGetName", &nvml->name) ||
        !find_function(library, "nvmlDeviceGetUtilizationRates", &nvml->utilization) ||
        !find_function(library, "nvmlDeviceGetMemoryInfo", &nvml->memory))
        return NVML_ERROR_DRIVER_NOT_LOADED;
    find_function(library, "nvmlDeviceGetDeviceHandleFromMigDeviceHandle", &nvml->parent_of_mig);
    return nvml->init();
}

/* Like CUDA, NVML numbers only the GPUs that the job's cgroup lets it open. */
bool rf_nvml_find(const struct rf_nvml *nvml, struct rf_span id, nvml_device_t *device)
{
    uint32_t index;
    char uuid[128];

    if (rf_span_to_count(id, UINT16_MAX, &index))
        return nvml->by_index(index, device) == NVML_SUCCESS;
    return rf_span_copy(id, uuid, sizeof(uuid)) && nvml->by_uuid(uuid, device) == NVML_SUCCESS;
}
