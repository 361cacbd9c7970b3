#include "lib/node/nvml.h"

#include "lib/base/arithmetic.h"
#include "lib/node/nvml_library.h"
#include "planner/request/gpus.h"

bool rf_nvml_count_gpus(uint32_t *count, struct rf_message *error)
{
    struct rf_nvml nvml = {0};
    int status = rf_nvml_start(&nvml);

    *count = 0;
    if (status == RF_NVML_SUCCESS) {
        status = nvml.count(count);
        nvml.shutdown();
    }
    return status == RF_NVML_SUCCESS || status == RF_NVML_DRIVER_NOT_LOADED ||
           RF_FAIL(error,
                   "the NVIDIA driver cannot list its GPUs: %s; check nvidia-smi, or set "
                   "CUDA_VISIBLE_DEVICES (empty for CPU ranks)",
                   nvml.error_string(status));
}

void rf_nvml_locate_gpus(const char *ids, const char *order, struct rf_binding *binding)
{
    uint32_t count = rf_min(rf_visible_gpu_count(ids), binding->count);
    struct rf_nvml nvml = {0};
    bool is_in_order;

    if (count == 0 || rf_nvml_start(&nvml) != RF_NVML_SUCCESS)
        return;
    is_in_order = rf_nvml_counts_like_cuda(&nvml, order);
    for (uint32_t i = 0; i < count; i++) {
        unsigned long mask[RF_CPU_MASK_WORDS] = {0};
        struct rf_span id = rf_visible_gpu_range(ids, i, 1);
        nvml_device_t device;

        if ((is_in_order || !rf_nvml_is_index(id)) && rf_nvml_find(&nvml, id, &device) &&
            (!rf_span_skip(&id, "MIG-") || RF_NVML_TRY(nvml.parent_of_mig, device, &device)) &&
            nvml.cpu_affinity(device, RF_COUNT_OF(mask), mask) == RF_NVML_SUCCESS)
            hwloc_bitmap_from_ulongs(binding->ranks[i].near_gpu, RF_COUNT_OF(mask), mask);
    }
    nvml.shutdown();
}
