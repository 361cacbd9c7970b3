/* A stand-in for NVML, with no GPU behind it. It lists four: GPU i has the id "GPU-i", a MIG slice
 * "MIG-i", and the 32 CPUs from 32 x (3 - i) on. It is (i + 1) x 20% utilised, and uses
 * i + 1 of its 4 GiB. */
#ifndef RANKFIT_TESTS_PLANNER_HOST_NVML_STAND_IN_H
#define RANKFIT_TESTS_PLANNER_HOST_NVML_STAND_IN_H

/* NVML's own numbers. */
enum stand_in_status {
    STAND_IN_SUCCESS = 0,
    STAND_IN_UNINITIALIZED = 1,
    STAND_IN_INVALID_ARGUMENT = 2,
    STAND_IN_NOT_SUPPORTED = 3,
    STAND_IN_NOT_FOUND = 6,
    STAND_IN_DRIVER_NOT_LOADED = 9,
    STAND_IN_GPU_IS_LOST = 15,
    STAND_IN_VERSION_MISMATCH = 18
};

struct nvml_stand_in {
    int init_status;
    int query_status; /* of the count and the affinities */
    int starts;
    int open_sessions;
};

extern struct nvml_stand_in nvml_stand_in;

struct stand_in_device;

int nvmlInit_v2(void);
int nvmlShutdown(void);
const char *nvmlErrorString(int status);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, const struct stand_in_device **device);
int nvmlDeviceGetHandleByUUID(const char *uuid, const struct stand_in_device **device);
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(const struct stand_in_device *slice,
                                                 const struct stand_in_device **device);
int nvmlDeviceGetCpuAffinity(const struct stand_in_device *device, unsigned words,
                             unsigned long *mask);
int nvmlDeviceGetUUID(const struct stand_in_device *device, char *uuid, unsigned size);
int nvmlDeviceGetName(const struct stand_in_device *device, char *name, unsigned size);
int nvmlDeviceGetUtilizationRates(const struct stand_in_device *device, unsigned rates[2]);
int nvmlDeviceGetMemoryInfo(const struct stand_in_device *device, unsigned long long bytes[3]);

#endif
