#include "tests/lib/node/nvml_stand_in.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/node/nvml_library.h"

#define DECLARE(member, symbol, ...) int symbol(__VA_ARGS__);
RF_NVML_NEEDED(DECLARE)
RF_NVML_OPTIONAL(DECLARE)
const char *nvmlErrorString(int status);

enum {
    GPUS = 4,
    CPUS_PER_GPU = 32,
    WORD_BITS = sizeof(unsigned long) * CHAR_BIT
};

struct nvml_device {
    const char *uuid;
};

/* The GPUs, then their slices. */
static struct nvml_device devices[2 * GPUS] = {
    {"GPU-0"}, {"GPU-1"}, {"GPU-2"}, {"GPU-3"}, {"MIG-0"}, {"MIG-1"}, {"MIG-2"}, {"MIG-3"},
};

struct nvml_stand_in nvml_stand_in;

static int index_of(nvml_device_t device)
{
    return (int)(device - devices) % GPUS;
}

static bool is_slice(nvml_device_t device)
{
    return device >= &devices[GPUS];
}

/* The text after "KEY=" among the device's settings, or NULL. It lasts until the next call. */
static const char *setting(nvml_device_t device, const char *key)
{
    static char text[1024];
    const char *all = getenv("NVML_STAND_IN_GPUS");
    FILE *file = all && all[0] == '@' ? fopen(all + 1, "r") : NULL;
    char *rest = text;

    snprintf(text, sizeof(text), "%s", all ? all : "");
    if (file) {
        text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
        (void)fclose(file);
    }
    for (char *entry; (entry = strsep(&rest, " \n"));) {
        if (entry[0] != '0' + index_of(device))
            continue;
        for (char *item; (item = strsep(&entry, ":,"));)
            if (strncmp(item, key, strlen(key)) == 0 && item[strlen(key)] == '=')
                return item + strlen(key) + 1;
    }
    return NULL;
}

static unsigned number(nvml_device_t device, const char *key, unsigned otherwise)
{
    const char *text = setting(device, key);

    return text ? (unsigned)strtoul(text, NULL, 10) : otherwise;
}

static unsigned utilisation(nvml_device_t device)
{
    return number(device, "util", 20 * (unsigned)(index_of(device) + 1));
}

static int query_status(void)
{
    return nvml_stand_in.open_sessions ? nvml_stand_in.query_status : STAND_IN_UNINITIALIZED;
}

int nvmlInit_v2(void)
{
    nvml_stand_in.starts++;
    nvml_stand_in.open_sessions += nvml_stand_in.init_status == STAND_IN_SUCCESS;
    return nvml_stand_in.init_status;
}

int nvmlShutdown(void)
{
    nvml_stand_in.open_sessions--;
    return STAND_IN_SUCCESS;
}

const char *nvmlErrorString(int status)
{
    return status == STAND_IN_VERSION_MISMATCH ? "version mismatch" : "some other failure";
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    if (query_status() == STAND_IN_SUCCESS)
        *count = GPUS;
    return query_status();
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device_t *device)
{
    if (index >= GPUS)
        return STAND_IN_INVALID_ARGUMENT;
    *device = &devices[index];
    return STAND_IN_SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, nvml_device_t *device)
{
    for (int i = 0; i < 2 * GPUS; i++) {
        if (strcmp(uuid, devices[i].uuid) == 0) {
            *device = &devices[i];
            return STAND_IN_SUCCESS;
        }
    }
    return STAND_IN_NOT_FOUND;
}

int nvmlDeviceGetCpuAffinity(nvml_device_t device, unsigned words, unsigned long *mask)
{
    unsigned first;

    if (is_slice(device) || words < GPUS * CPUS_PER_GPU / WORD_BITS)
        return STAND_IN_INVALID_ARGUMENT;
    if (query_status() != STAND_IN_SUCCESS)
        return query_status();
    first = (GPUS - 1 - (unsigned)(device - devices)) * CPUS_PER_GPU;
    memset(mask, 0, words * sizeof(*mask));
    for (unsigned cpu = first; cpu < first + CPUS_PER_GPU; cpu++)
        mask[cpu / WORD_BITS] |= 1UL << cpu % WORD_BITS;
    return STAND_IN_SUCCESS;
}

int nvmlDeviceGetUUID(nvml_device_t device, char *uuid, unsigned size)
{
    snprintf(uuid, size, "%s", device->uuid);
    return STAND_IN_SUCCESS;
}

int nvmlDeviceGetName(nvml_device_t device, char *name, unsigned size)
{
    snprintf(name, size, "stand-in for model %u", number(device, "model", 0));
    return STAND_IN_SUCCESS;
}

int nvmlDeviceGetUtilizationRates(nvml_device_t device, nvml_utilization_t *rates)
{
    if (is_slice(device))
        return STAND_IN_NOT_SUPPORTED;
    *rates = (nvml_utilization_t){utilisation(device), 0};
    return STAND_IN_SUCCESS;
}

int nvmlDeviceGetMemoryInfo(nvml_device_t device, nvml_memory_t *bytes)
{
    bytes->total = 4ULL << 30;
    bytes->used = (unsigned long long)(index_of(device) + 1) << 30;
    bytes->free = bytes->total - bytes->used;
    return STAND_IN_SUCCESS;
}

#ifndef OLD_DRIVER

enum {
    SLICE_INSTANCE = 7,
    MOST_PROCESSES = 16
};

struct nvml_gpm_sample {
    nvml_device_t device;
    double time;
};

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvml_device_t slice, nvml_device_t *device)
{
    if (!is_slice(slice))
        return STAND_IN_INVALID_ARGUMENT;
    *device = slice - GPUS;
    return STAND_IN_SUCCESS;
}

int nvmlDeviceGetGpuInstanceId(nvml_device_t device, unsigned *id)
{
    *id = SLICE_INSTANCE;
    return is_slice(device) ? STAND_IN_SUCCESS : STAND_IN_INVALID_ARGUMENT;
}

int nvmlDeviceGetTotalEnergyConsumption(nvml_device_t device, unsigned long long *millijoules)
{
    *millijoules = (unsigned long long)(rf_steady_seconds() * 1000 * number(device, "watts", 100));
    return STAND_IN_SUCCESS;
}

static int list(nvml_device_t device, const char *key, unsigned *count, nvml_process_t *processes)
{
    unsigned room = *count;
    char *end;

    *count = 0;
    for (const char *next = setting(device, key); next && *next;
         next = *end == '+' ? end + 1 : NULL) {
        unsigned pid = (unsigned)strtoul(next, &end, 10);

        if (*count == room)
            return STAND_IN_INSUFFICIENT_SIZE;
        processes[(*count)++] = (nvml_process_t){pid, 256 << 20, UINT_MAX, UINT_MAX};
    }
    return STAND_IN_SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(nvml_device_t device, unsigned *count,
                                            nvml_process_t *processes)
{
    return list(device, "pids", count, processes);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(nvml_device_t device, unsigned *count,
                                               nvml_process_t *processes)
{
    return list(device, "mps", count, processes);
}

int nvmlDeviceGetProcessUtilization(nvml_device_t device, nvml_process_use_t *samples,
                                    unsigned *count, unsigned long long since)
{
    nvml_process_t processes[MOST_PROCESSES];
    unsigned found = MOST_PROCESSES;

    if (is_slice(device))
        return STAND_IN_NOT_SUPPORTED;
    if (list(device, "pids", &found, processes) != STAND_IN_SUCCESS || found > *count)
        return STAND_IN_INSUFFICIENT_SIZE;
    if (!found || !utilisation(device))
        return STAND_IN_NOT_FOUND;
    for (*count = 0; *count < found; ++*count)
        samples[*count] = (nvml_process_use_t){processes[*count].pid, since + 1,
                                               .sm = utilisation(device) / found};
    return STAND_IN_SUCCESS;
}

int nvmlGpmSampleAlloc(nvml_gpm_sample_t *sample)
{
    static struct nvml_gpm_sample samples[64];
    static size_t count;

    *sample = &samples[count++ % 64];
    return STAND_IN_SUCCESS;
}

int nvmlGpmSampleGet(nvml_device_t device, nvml_gpm_sample_t sample)
{
    if (is_slice(device) || !setting(device, "sm"))
        return STAND_IN_NOT_SUPPORTED;
    *sample = (struct nvml_gpm_sample){device, rf_steady_seconds()};
    return STAND_IN_SUCCESS;
}

int nvmlGpmMigSampleGet(nvml_device_t device, unsigned instance, nvml_gpm_sample_t sample)
{
    return instance == SLICE_INSTANCE ? nvmlGpmSampleGet(device, sample)
                                      : STAND_IN_INVALID_ARGUMENT;
}

int nvmlGpmMetricsGet(nvml_gpm_query_t *query)
{
    nvml_device_t device = query->later->device;

    if (query->version != RF_NVML_GPM_VERSION || !device || device != query->earlier->device ||
        query->later->time <= query->earlier->time)
        return STAND_IN_INVALID_ARGUMENT;
    for (nvml_gpm_metric_t *metric = query->metrics; metric < query->metrics + query->count;
         metric++) {
        const char *key = metric->id == RF_NVML_GPM_SM_ACTIVITY       ? "sm"
                          : metric->id == RF_NVML_GPM_TENSOR_ACTIVITY ? "tensor"
                                                                      : "unknown";

        metric->status = setting(device, key) ? STAND_IN_SUCCESS : STAND_IN_NOT_SUPPORTED;
        metric->value = number(device, key, 0);
    }
    return STAND_IN_SUCCESS;
}

#endif
