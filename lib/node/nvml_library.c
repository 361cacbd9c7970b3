#include "lib/node/nvml_library.h"

#include <dlfcn.h>
#include <string.h>

#include "planner/request/gpus.h"

static bool find_function(void *library, const char *name, void *function_pointer)
{
    void *symbol = dlsym(library, name);

    memcpy(function_pointer, &symbol, sizeof(symbol));
    return symbol != NULL;
}

#define FIND_IF_THERE(member, symbol, ...) find_function(library, #symbol, &nvml->member);
#define FIND(member, symbol, ...) is_whole &= find_function(library, #symbol, &nvml->member);

/* The library stays loaded: it may have started threads. */
int rf_nvml_start(struct rf_nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    bool is_whole;

    if (!library)
        return RF_NVML_DRIVER_NOT_LOADED;
    RF_NVML_OPTIONAL(FIND_IF_THERE)
    is_whole = find_function(library, "nvmlErrorString", &nvml->error_string);
    RF_NVML_NEEDED(FIND)
    if (!is_whole)
        return RF_NVML_DRIVER_NOT_LOADED;
    return nvml->init();
}

/* NVML counts in the order of the bus. So does CUDA, but by default it puts faster models first. */
bool rf_nvml_counts_like_cuda(const struct rf_nvml *nvml, const char *order)
{
    char first[RF_NVML_TEXT_SIZE] = "", name[RF_NVML_TEXT_SIZE];
    nvml_device_t device;
    unsigned count = 0;

    if (rf_span_is(rf_span_of(order), "PCI_BUS_ID"))
        return true;
    nvml->count(&count);
    for (unsigned i = 0; i < count && i < RF_MAX_GPUS_PER_NODE; i++) {
        if (nvml->by_index(i, &device) != RF_NVML_SUCCESS ||
            nvml->name(device, name, sizeof(name)) != RF_NVML_SUCCESS)
            continue;
        if (first[0] && strcmp(first, name) != 0)
            return false;
        memcpy(first, name, sizeof(first));
    }
    return true;
}

bool rf_nvml_is_index(struct rf_span id)
{
    uint32_t index;

    return rf_span_to_count(id, UINT16_MAX, &index);
}

/* Like CUDA, NVML numbers only the GPUs that the job's cgroup lets it open. */
bool rf_nvml_find(const struct rf_nvml *nvml, struct rf_span id, nvml_device_t *device)
{
    uint32_t index;
    char uuid[128];

    if (rf_span_to_count(id, UINT16_MAX, &index))
        return nvml->by_index(index, device) == RF_NVML_SUCCESS;
    return rf_span_copy(id, uuid, sizeof(uuid)) && nvml->by_uuid(uuid, device) == RF_NVML_SUCCESS;
}
