#include "agent/monitor/gpus.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "planner/request/gpus.h"

static void open_gpus(struct rf_gpus_seen *seen)
{
    const char *ids = getenv("CUDA_VISIBLE_DEVICES");
    uint32_t count = rf_min(rf_visible_gpu_count(ids), RF_MAX_GPUS_PER_NODE);
    struct rf_nvml *nvml = &seen->nvml;

    seen->is_opened = true;
    if (!count || rf_nvml_start(nvml) != NVML_SUCCESS)
        return;
    for (uint32_t i = 0; i < count; i++) {
        struct rf_gpu_usage gpu = {.memory = NAN, .peak_memory = NAN};

        if (rf_nvml_find(nvml, rf_visible_gpu_range(ids, i, 1), &gpu.device) &&
            nvml->uuid(gpu.device, gpu.uuid, sizeof(gpu.uuid)) == NVML_SUCCESS) {
            nvml->name(gpu.device, gpu.name, sizeof(gpu.name));
            *RF_APPEND(seen->gpus, seen->count) = gpu;
        }
    }
}

void rf_gpus_sample(struct rf_gpus_seen *seen, double seconds)
{
    if (!seen->is_opened)
        open_gpus(seen);
    for (size_t i = 0; i < seen->count; i++) {
        struct rf_gpu_usage *gpu = &seen->gpus[i];
        struct nvml_utilization utilization;
        struct nvml_memory memory;

        /* A MIG slice has none. */
        if (seen->nvml.utilization(gpu->device, &utilization) == NVML_SUCCESS) {
            gpu->seconds += seconds;
            gpu->busy_seconds += seconds * utilization.gpu / 100;
        }
        if (seen->nvml.memory(gpu->device, &memory) == NVML_SUCCESS) {
            gpu->memory = (double)memory.total;
            gpu->peak_memory = fmax(gpu->peak_memory, (double)memory.used);
        }
    }
}

void rf_gpus_restart(struct rf_gpus_seen *seen)
{
    for (size_t i = 0; i < seen->count; i++)
        seen->gpus[i].seconds = seen->gpus[i].busy_seconds = 0;
}

void rf_gpus_write(const struct rf_gpus_seen *seen, struct rf_writer *writer)
{
    for (size_t i = 0; i < seen->count; i++) {
        const struct rf_gpu_usage *gpu = &seen->gpus[i];

        line_file_begin(&writer->file, "gpu");
        rf_writer_text(writer, "uuid", rf_span_of(gpu->uuid));
        rf_writer_text(writer, "name", rf_span_of(gpu->name));
        rf_writer_number(writer, "seconds", gpu->seconds);
        rf_writer_number(writer, "busy_seconds", gpu->busy_seconds);
        rf_writer_number(writer, "memory", gpu->memory);
        rf_writer_number(writer, "peak_memory", gpu->peak_memory);
    }
}
