/* A batch is the buffer that a broadcast of named tensors lands in, and the tensors that point into
 * it. It keeps both from one broadcast to the next, so that nothing is allocated while keys and
 * shapes repeat. */
#ifndef RANKFIT_BATCH_H
#define RANKFIT_BATCH_H

#include "layout.h"
#include "memory.h"

struct rankfit_batch {
    struct memory memory;
    char *buffer;
    size_t capacity;

    struct layout layout; /* of `tensors` */
    struct layout draft;  /* of the message on its way */
    struct rankfit_tensor *tensors;
    size_t count;
    bool current; /* `tensors` still agrees with `layout` and `buffer` */
    uint64_t generation;

    /* Beside a GPU, the layout and the root's pageable tensors pass through pinned memory. */
    void *pinned;
    size_t pinned_capacity;
};

/* Makes the buffer hold `bytes` in the group's memory, and keeps the first `kept` of them. */
rankfit_status batch_reserve(rankfit_batch *batch, rankfit_group *group, size_t bytes, size_t kept,
                             rankfit_stream stream);

/* Makes `pinned` hold `bytes`, after batch_reserve(). Its contents are lost. */
rankfit_status batch_reserve_pinned(rankfit_batch *batch, size_t bytes);

/* Makes the draft the batch's layout, and points the tensors into the buffer. If the layout is the
 * same as before, it changes nothing. */
rankfit_status batch_adopt_draft(rankfit_batch *batch);

void batch_empty(rankfit_batch *batch);

/* Lets go of the buffer without freeing it, as a failed MPI call may still write to it. */
void batch_abandon_buffer(rankfit_batch *batch);

/* The root copies the layout and its tensors into the buffer, in the stream's order. The
 * stream must be waited for before the batch or the sources are used again. */
rankfit_status batch_pack(rankfit_batch *batch, rankfit_group *group,
                          const struct rankfit_tensor *sources, rankfit_stream stream);

#endif
