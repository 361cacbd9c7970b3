/* The CUDA stand-in's devices and errors, and the means that the whole stand-in shares. */
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "standin.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *_Atomic current_fault;
static atomic_int live_objects;
static atomic_int owner;
static _Thread_local int current_device;
static _Thread_local cudaError_t last_error;

__attribute__((constructor)) static void read_fault(void)
{
    current_fault = getenv("STANDIN_FAULT");
}

void standin_set_fault(const char *fault)
{
    current_fault = fault;
}

bool standin_has_fault(const char *fault)
{
    const char *current = current_fault;

    return current && strcmp(current, fault) == 0;
}

int standin_live_objects(void)
{
    return live_objects;
}

void standin_count_object(int change)
{
    live_objects += change;
}

struct standin_counts *standin_calls(void)
{
    static struct standin_counts counts;

    return &counts;
}

void standin_breach(const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    fprintf(stderr, "stand-in: breach: %s\n", text);
    _exit(STANDIN_BREACH_STATUS);
}

void *standin_calloc(size_t bytes)
{
    void *memory = calloc(1, bytes);

    if (!memory)
        abort();
    return memory;
}

bool standin_lock(void)
{
    int first_user = 0;

    if (!atomic_compare_exchange_strong(&owner, &first_user, getpid()) && first_user != getpid())
        standin_breach("CUDA is used in a forked child");
    return pthread_mutex_lock(&lock) == 0;
}

void standin_unlock(const bool *held)
{
    if (*held)
        pthread_mutex_unlock(&lock);
}

void standin_pause(void)
{
    pthread_mutex_unlock(&lock);
    usleep(100);
    pthread_mutex_lock(&lock);
}

cudaError_t standin_error(cudaError_t code)
{
    if (code != cudaSuccess)
        last_error = code;
    return code;
}

int standin_current_device(void)
{
    return current_device;
}

/* NULL past the last. */
static const char *visible_entry(int device)
{
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");

    if (!entry)
        entry = "0,1,2,3,4,5,6,7";
    for (int i = 0; entry && i < device; i++) {
        entry = strchr(entry, ',');
        entry = entry ? entry + 1 : NULL;
    }
    return entry && *entry && *entry != '-' && device < STANDIN_MOST_GPUS ? entry : NULL;
}

void standin_gpu_name(int device, char name[STANDIN_GPU_NAME_BYTES])
{
    const char *entry = visible_entry(device);
    const char *node = getenv("SLURMD_NODENAME");

    snprintf(name, STANDIN_GPU_NAME_BYTES, "%s:%.*s", node ? node : "",
             entry ? (int)strcspn(entry, ",") : 0, entry ? entry : "");
}

cudaError_t cudaGetDeviceCount(int *count)
{
    for (*count = 0; visible_entry(*count);)
        ++*count;
    return standin_error(*count ? cudaSuccess : cudaErrorNoDevice);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    *prop = (struct cudaDeviceProp){.name = "stand-in, not a GPU"};
    return standin_error(visible_entry(device) ? cudaSuccess : cudaErrorInvalidDevice);
}

cudaError_t cudaGetDevice(int *device)
{
    ENTER_STANDIN;

    *device = current_device;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    ENTER_STANDIN;

    if (device < 0 || !visible_entry(device))
        return standin_error(cudaErrorInvalidDevice);
    current_device = device;
    return cudaSuccess;
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t code = last_error;

    last_error = cudaSuccess;
    return code;
}

const char *cudaGetErrorString(cudaError_t error)
{
    switch (error) {
    case cudaSuccess:
        return "no error";
    case cudaErrorNoDevice:
        return "the stand-in has no device";
    case cudaErrorMemoryAllocation:
        return "the stand-in is out of memory";
    case cudaErrorECCUncorrectable:
        return "the stand-in's GPU is broken";
    default:
        return "an error of the stand-in";
    }
}
