/* Device memory: an address range that the host cannot touch, with its bytes kept elsewhere. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "standin.h"

enum {
    LITTER = 0xa5,
    MOST_LITTER_BYTES = 1 << 20
};

struct allocation {
    struct allocation *next;
    char *address;
    char *contents; /* the same as `address` for pinned host memory */
    size_t bytes;
    int device;
};

static struct allocation *allocations;

static struct allocation *allocation_at(const void *pointer)
{
    struct allocation *allocation = allocations;

    while (allocation && (uintptr_t)pointer - (uintptr_t)allocation->address >= allocation->bytes)
        allocation = allocation->next;
    return allocation;
}

static bool pinned(const struct allocation *allocation)
{
    return allocation->address == allocation->contents;
}

static char *contents_at(const struct allocation *allocation, const void *pointer, size_t bytes)
{
    size_t offset = (const char *)pointer - allocation->address;

    if (bytes > allocation->bytes - offset)
        standin_breach("%zu bytes at offset %zu run past an allocation of %zu", bytes, offset,
                       allocation->bytes);
    return allocation->contents + offset;
}

char *standin_reach(const void *pointer, size_t bytes, int device)
{
    const struct allocation *allocation = allocation_at(pointer);

    if (bytes == 0)
        return NULL;
    if (!allocation)
        standin_breach("a buffer is not device memory");
    if (!pinned(allocation) && allocation->device != device)
        standin_breach("a buffer is on GPU %d, not on GPU %d", allocation->device, device);
    return contents_at(allocation, pointer, bytes);
}

static char *map(size_t bytes, int protection)
{
    void *address = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (address == MAP_FAILED)
        return NULL;
    madvise(address, bytes, MADV_HUGEPAGE);
    return address;
}

static cudaError_t allocate(void **pointer, size_t bytes, bool on_host)
{
    ENTER_STANDIN;
    char *contents = standin_has_fault("no-memory") ? NULL : map(bytes, PROT_READ | PROT_WRITE);
    struct allocation *allocation;

    *pointer = NULL;
    standin_calls()->allocations++;
    if (!contents)
        return standin_error(bytes ? cudaErrorMemoryAllocation : cudaSuccess);
    memset(contents, LITTER, bytes < MOST_LITTER_BYTES ? bytes : MOST_LITTER_BYTES);
    *pointer = on_host ? contents : map(bytes, PROT_NONE);
    allocation = standin_calloc(sizeof(*allocation));
    *allocation =
        (struct allocation){allocations, *pointer, contents, bytes, standin_current_device()};
    allocations = allocation;
    standin_count_object(1);
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    return allocate(devPtr, size, false);
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    return allocate(ptr, size, true);
}

/* As CUDA's does, it waits for all work on the device, without a deadline. */
static cudaError_t release(void *devPtr, bool on_host)
{
    ENTER_STANDIN;
    struct allocation **place = &allocations;
    struct allocation *allocation;

    if (!devPtr)
        return standin_error(standin_has_fault("broken-gpu") ? cudaErrorECCUncorrectable
                                                             : cudaSuccess);
    if (standin_spoils_capture())
        return standin_error(cudaErrorStreamCaptureUnsupported);
    standin_wait_for_device();
    while (*place && (*place)->address != devPtr)
        place = &(*place)->next;
    allocation = *place;
    if (!allocation)
        standin_breach("a pointer is freed that is not allocated");
    if (pinned(allocation) != on_host)
        standin_breach("cudaFree and cudaFreeHost are mixed up");
    *place = allocation->next;
    if (!pinned(allocation))
        munmap(allocation->address, allocation->bytes);
    munmap(allocation->contents, allocation->bytes);
    free(allocation);
    standin_count_object(-1);
    return cudaSuccess;
}

cudaError_t cudaFree(void *devPtr)
{
    return release(devPtr, false);
}

cudaError_t cudaFreeHost(void *ptr)
{
    return release(ptr, true);
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr)
{
    ENTER_STANDIN;
    const struct allocation *allocation = allocation_at(ptr);

    *attributes = (struct cudaPointerAttributes){.device = cudaInvalidDeviceId};
    if (standin_has_fault("lost-gpu"))
        return standin_error(cudaErrorECCUncorrectable);
    if (allocation) {
        attributes->type = pinned(allocation) ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
        attributes->device = allocation->device;
    }
    return cudaSuccess;
}

struct copy {
    struct task task;
    void *to;
    const void *from;
    size_t bytes;
    char staged[];
};

static bool run_copy(struct task *task)
{
    const struct copy *copy = (struct copy *)task;

    memcpy(copy->to, copy->from, copy->bytes);
    return true;
}

/* With pageable memory on either side CUDA may wait for the stream. It has then read a pageable
 * source when it returns, but the bytes need not have arrived. */
cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    ENTER_STANDIN;
    const struct allocation *target = allocation_at(dst);
    const struct allocation *source = allocation_at(src);
    void *to = target ? contents_at(target, dst, count) : dst;
    const void *from = source ? contents_at(source, src, count) : src;
    struct copy *copy;

    (void)kind;
    stream = standin_stream(stream);
    if (source && !pinned(source) && (!target || pinned(target))) {
        standin_calls()->copies_to_host++;
        standin_calls()->bytes_to_host += count;
    }
    if (!target || !source)
        standin_wait_for_stream(stream);
    if (!target) {
        memcpy(to, from, count);
        return cudaSuccess;
    }
    copy = standin_calloc(sizeof(*copy) + (source ? 0 : count));
    copy->task.run = run_copy;
    copy->to = to;
    copy->from = source ? from : memcpy(copy->staged, from, count);
    copy->bytes = count;
    standin_enqueue(stream, &copy->task);
    return cudaSuccess;
}
