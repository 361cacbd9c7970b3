/* Tensors are on the GPU under NCCL and on the host under MPI. These functions allocate and copy in
 * either memory. */
#ifndef RANKFIT_MEMORY_H
#define RANKFIT_MEMORY_H

#include "group.h"

enum {
    BUFFER_ALIGNMENT = 64
};

/* Says where a buffer is. It stays valid when the world is gone. */
struct memory {
    const struct device_memory *functions; /* NULL for the host */
    int device;
    bool pinned; /* host memory, which that device copies to and from while the host goes on */
};

static inline struct memory memory_of(const rankfit_group *group)
{
    return (struct memory){group->world->backend->memory, group->world->device, false};
}

static inline struct memory pinned_memory(struct memory memory)
{
    return (struct memory){memory.functions, memory.device, true};
}

rankfit_status memory_alloc(struct memory memory, size_t bytes, void **buffer);
void memory_free(struct memory memory, void *buffer);

/* Copies in the stream's order, so neither side is safe to touch before the stream is waited for.
 */
rankfit_status memory_copy(struct memory memory, void *to, const void *from, size_t bytes,
                           rankfit_stream stream);

rankfit_status memory_check_stream(struct memory memory, rankfit_stream stream);

/* Waits under the group's deadline. CUDA may wait for the stream inside a copy of pageable memory,
 * where there is none, so this comes before such copies. */
rankfit_status memory_wait_for_stream(rankfit_group *group, rankfit_stream stream);

rankfit_status memory_copy_and_wait(rankfit_group *group, void *to, const void *from, size_t bytes,
                                    rankfit_stream stream);

#endif
