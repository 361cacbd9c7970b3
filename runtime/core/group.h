/* A group is a set of ranks that communicate, like a process group of PyTorch. This header has the
 * members behind the public handle, and what all groups of one world share. */
#ifndef RANKFIT_GROUP_H
#define RANKFIT_GROUP_H

#include <stdatomic.h>

#include "backend.h"

enum {
    GROUP_NAME_BYTES = 64,
    GROUP_LABEL_BYTES = 192
};

/* What all groups of one rankfit_init() share. */
struct world {
    const struct backend *backend;
    rankfit_group *everyone;
    int device;
    bool background;
    bool check_calls;
    bool shortcuts;
    atomic_bool has_failure; /* a group has failed, so teardown does not count on peers */
};

/* Memory for the library's own messages; see staging.h. A zeroed struct is empty. */
struct staging {
    void *buffer; /* in the backend's memory */
    void *host;   /* pinned beside a GPU, and otherwise the same as `buffer` */
    size_t bytes;
};

struct rankfit_group {
    struct world *world;
    struct communicator *comm;
    int rank;
    int size;
    int *world_ranks;
    _Atomic nanoseconds timeout;
    bool alone; /* a group of one, which has nothing to send */
    char name[GROUP_NAME_BYTES];
    char label[GROUP_LABEL_BYTES]; /* the name with the members, for messages */

    /* These belong to the engine, and are used under its lock. */
    rankfit_group *next;
    rankfit_work *first_work;
    rankfit_work *last_work;
    nanoseconds waited; /* for the first work */
    nanoseconds polled_at;
    struct failure failure;
    atomic_bool failed;

    /* These belong to the thread that is using the group. */
    struct staging staging;
    struct staging stop_staging;
    rankfit_work *stop_work;      /* the all-reduce whose result rankfit_should_stop() gives next */
    bool stops;                   /* the members have agreed to */
    rankfit_stream second_stream; /* made by the first rankfit_stream_fork() */
    size_t batch_bytes; /* the size of the next batch's first transfer, the same on all members */
    uint64_t transfers;
    uint64_t bytes;
    nanoseconds wait_time;
};

/* `world_ranks` may be NULL for 0, 1, 2... The group has no communicator and no timeout yet.
 * Returns NULL if out of memory. */
rankfit_group *group_create(struct world *world, const char *name, const int *world_ranks, int size,
                            int rank);

/* Frees a group that the engine does not have, but not its staging buffers or its stream. */
void group_free(rankfit_group *group);

#endif
