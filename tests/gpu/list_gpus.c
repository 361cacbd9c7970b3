/* Prints a line for each GPU that CUDA offers, or why there is none.
 *
 * With --figures it keeps them busy for a moment, and prints what the monitor would read from NVML
 * for each GPU there. A figure that is not given shows as nan. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/node/nvml_meter.h"
#include "planner/request/bounds.h"

#define BUSY_SECONDS 1.0

enum {
    COPIED_BYTES = 1 << 20
};

static struct rf_nvml nvml;
static struct rf_gpu_meter meters[RF_MAX_GPUS_PER_NODE];
static unsigned meter_count;

static void add_meter(nvml_device_t device)
{
    struct rf_gpu_reading first;

    if (meter_count < RF_MAX_GPUS_PER_NODE &&
        rf_gpu_meter_open(&meters[meter_count], &nvml, device))
        rf_gpu_meter_read(&meters[meter_count++], &first);
}

/* NVML's list has no slices, so those are taken from CUDA's. */
static void open_meters(void)
{
    struct rf_span rest = rf_span_of(getenv("CUDA_VISIBLE_DEVICES")), id;
    nvml_device_t device;

    for (unsigned i = 0; nvml.by_index(i, &device) == RF_NVML_SUCCESS; i++)
        add_meter(device);
    while (rf_span_next(&rest, ",", &id))
        if (strncmp(id.at, "MIG-", strlen("MIG-")) == 0 && rf_nvml_find(&nvml, id, &device))
            add_meter(device);
}

static void keep_busy(int count)
{
    char *memory[RF_MAX_GPUS_PER_NODE] = {0};
    double end = rf_steady_seconds() + BUSY_SECONDS;

    while (rf_steady_seconds() < end) {
        for (int i = 0; i < count && i < RF_MAX_GPUS_PER_NODE; i++) {
            cudaSetDevice(i);
            if (!memory[i] && cudaMalloc((void **)&memory[i], 2UL * COPIED_BYTES) != cudaSuccess)
                return;
            cudaMemcpyAsync(memory[i], memory[i] + COPIED_BYTES, COPIED_BYTES,
                            cudaMemcpyDeviceToDevice, NULL);
            cudaStreamSynchronize(NULL);
        }
    }
}

static void print_figures(struct rf_gpu_meter *meter)
{
    struct rf_gpu_reading reading;

    rf_gpu_meter_read(meter, &reading);
    rf_gpu_meter_divide(meter, &reading);
    printf("%s (%s%s): utilisation %.2f, SM %.2f, tensor %.2f, %.0f J, %.0f of %.0f MiB\n",
           meter->uuid, meter->name, meter->is_slice ? ", a slice" : "", reading.utilisation,
           reading.sm, reading.tensor, reading.joules, reading.used_memory / 0x1p20,
           reading.memory / 0x1p20);
    if (!reading.knows_processes || !reading.knows_mps)
        printf("  no list of %s\n", reading.knows_processes ? "the clients of MPS" : "processes");
    for (size_t i = 0; i < reading.process_count; i++) {
        const struct rf_gpu_process *process = &reading.processes[i];

        printf("  process %d%s%s: utilisation %.2f, %.0f MiB\n", (int)process->pid,
               process->pid == getpid() ? " (this one)" : "", process->uses_mps ? " under MPS" : "",
               process->utilisation, process->memory / 0x1p20);
    }
}

/* The monitor may take an index in CUDA_VISIBLE_DEVICES for NVML's, if all GPUs are of one model.
 */
static void compare_numbering(int count)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    struct rf_span rest = rf_span_of(visible), id;

    for (int i = 0; i < count; i++) {
        char cudas[9], index[16];
        struct cudaDeviceProp properties;
        static struct rf_gpu_meter meter;
        const unsigned char *uuid = (unsigned char *)properties.uuid.bytes;
        nvml_device_t device;

        snprintf(index, sizeof(index), "%d", i);
        if (!visible || !rf_span_next(&rest, ",", &id))
            id = rf_span_of(index);
        if (cudaGetDeviceProperties(&properties, i) != cudaSuccess)
            continue;
        snprintf(cudas, sizeof(cudas), "%02x%02x%02x%02x", uuid[0], uuid[1], uuid[2], uuid[3]);
        if (rf_nvml_find(&nvml, id, &device) && rf_gpu_meter_open(&meter, &nvml, device))
            printf("CUDA's GPU %d (%s...) is %sNVML's %s\n", i, cudas,
                   strstr(meter.uuid, cudas) ? "" : "NOT ", meter.uuid);
        else
            printf("CUDA's GPU %d (%s...) is NOT known to NVML\n", i, cudas);
    }
}

static int show_figures(int count)
{
    if (rf_nvml_start(&nvml) != RF_NVML_SUCCESS)
        return puts("NVML does not start here, so reports would have no figures of GPUs") < 0;
    compare_numbering(count);
    open_meters();
    keep_busy(count);
    for (unsigned i = 0; i < meter_count; i++)
        print_figures(&meters[i]);
    return nvml.shutdown();
}

int main(int argc, char **argv)
{
    int count = 0;
    cudaError_t code = cudaGetDeviceCount(&count);

    if (code == cudaSuccess && argc == 2 && strcmp(argv[1], "--figures") == 0)
        return show_figures(count);
    for (int device = 0; code == cudaSuccess && device < count; device++) {
        struct cudaDeviceProp properties;

        code = cudaGetDeviceProperties(&properties, device);
        if (code == cudaSuccess)
            puts(properties.name);
    }
    if (code == cudaSuccess && count > 0)
        return 0;
    puts(cudaGetErrorString(code == cudaSuccess ? cudaErrorNoDevice : code));
    return 1;
}
