#include "tests/lib/node/nvml_stand_in.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    GPUS = 4,
    CPUS_PER_GPU = 32,
    WORD_BITS = sizeof(unsigned long) * CHAR_BIT
};

struct stand_in_device {
    const char *uuid;
};

/* The GPUs, then their slices. */
static const struct stand_in_device devices[2 * GPUS] = {
    {"GPU-0"}, {"GPU-1"}, {"GPU-2"}, {"GPU-3"}, {"MIG-0"}, {"MIG-1"}, {"MIG-2"}, {"MIG-3"},
};

struct nvml_stand_in nvml_stand_in;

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

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const struct stand_in_device **device)
{
    if (index >= GPUS)
        return STAND_IN_INVALID_ARGUMENT;
    *device = &devices[index];
    return STAND_IN_SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, const struct stand_in_device **device)
{
    for (int i = 0; i < 2 * GPUS; i++) {
        if (strcmp(uuid, devices[i].uuid) == 0) {
            *device = &devices[i];
            return STAND_IN_SUCCESS;
        }
    }
    return STAND_IN_NOT_FOUND;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(const struct stand_in_device *slice,
                                                 const struct stand_in_device **device)
{
    if (slice < &devices[GPUS])
        return STAND_IN_INVALID_ARGUMENT;
    *device = slice - GPUS;
    return STAND_IN_SUCCESS;
}

int nvmlDeviceGetCpuAffinity(const struct stand_in_device *device, unsigned words,
                             unsigned long *mask)
{
    unsigned first;

    if (device >= &devices[GPUS] || words < GPUS * CPUS_PER_GPU / WORD_BITS)
        return STAND_IN_INVALID_ARGUMENT;
    if (query_status() != STAND_IN_SUCCESS)
        return query_status();
    first = (GPUS - 1 - (unsigned)(device - devices)) * CPUS_PER_GPU;
    memset(mask, 0, words * sizeof(*mask));
    for (unsigned cpu = first; cpu < first + CPUS_PER_GPU; cpu++)
        mask[cpu / WORD_BITS] |= 1UL << cpu % WORD_BITS;
    return STAND_IN_SUCCESS;
}

int nvmlDeviceGetUUID(const struct stand_in_device *device, char *uuid, unsigned size)
{
    snprintf(uuid, size, "%s", device->uuid);
    return STAND_IN_SUCCESS;
}

int nvmlDeviceGetName(const struct stand_in_device *device, char *name, unsigned size)
{
    snprintf(name, size, "stand-in for %s", device->uuid);
    return STAND_IN_SUCCESS;
}

int nvmlDeviceGetUtilizationRates(const struct stand_in_device *device, unsigned rates[2])
{
    if (device >= &devices[GPUS])
        return STAND_IN_NOT_SUPPORTED;
    rates[0] = 20 * (unsigned)(device - devices + 1);
    rates[1] = 0;
    return STAND_IN_SUCCESS;
}

int nvmlDeviceGetMemoryInfo(const struct stand_in_device *device, unsigned long long bytes[3])
{
    bytes[0] = 4ULL << 30;
    bytes[2] = (unsigned long long)((device - devices) % GPUS + 1) << 30;
    bytes[1] = bytes[0] - bytes[2];
    return STAND_IN_SUCCESS;
}
