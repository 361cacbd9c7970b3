/* This file broadcasts host bytes whose length only the root knows. A first piece of a fixed size
 * carries the length and the start of the data, and the rest follows in further pieces. */
#include <stdlib.h>
#include <string.h>

#include "agreement.h"
#include "checks.h"
#include "engine.h"
#include "staging.h"

#define FIRST_PIECE_MAGIC 0x5246425954455331U

/* Pieces bound the staging memory. */
enum {
    PIECE_BYTES = 1 << 20
};

/* The first transfer, and for a short message the only one. */
struct first_piece {
    uint64_t magic;
    uint64_t size;
    char start[240];
};

static size_t at_most(size_t bytes, size_t limit)
{
    return bytes < limit ? bytes : limit;
}

static rankfit_status broadcast_piece(rankfit_group *group, int root, void *data, size_t bytes)
{
    struct call call = {
        .kind = CALL_BROADCAST,
        .dtype = RANKFIT_UINT8,
        .root = root,
        .input = data,
        .output = data,
        .input_count = bytes,
        .output_count = bytes,
    };

    return run_on_host_buffers(group, &call);
}

static rankfit_status take_first_piece(const struct first_piece *first, void **data, size_t *size)
{
    if (first->magic != FIRST_PIECE_MAGIC)
        return set_error(
            RANKFIT_ERROR_MISMATCH,
            "the root sent something other than bytes; RANKFIT_CHECK=1 shows its call");
    *data = malloc(first->size ? first->size : 1);
    if (!*data)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory for %zu bytes", (size_t)first->size);
    *size = first->size;
    memcpy(*data, first->start, at_most(*size, sizeof(first->start)));
    return RANKFIT_OK;
}

static rankfit_status exchange(rankfit_group *group, const struct call *call, void **data,
                               size_t *size)
{
    struct first_piece first = {.magic = FIRST_PIECE_MAGIC, .size = *size};
    rankfit_status status = check_call(group, call);

    if (*size > 0)
        memcpy(first.start, *data, at_most(*size, sizeof(first.start)));
    if (!status)
        status = broadcast_piece(group, call->root, &first, sizeof(first));
    if (!status && group->rank != call->root)
        status = take_first_piece(&first, data, size);
    for (size_t done = sizeof(first.start); !status && done < *size; done += PIECE_BYTES)
        status = broadcast_piece(group, call->root, (char *)*data + done,
                                 at_most(*size - done, PIECE_BYTES));
    if (status && group->rank != call->root) {
        free(*data);
        *data = NULL;
        *size = 0;
    }
    return status ? engine_fail(group, call, status) : RANKFIT_OK;
}

rankfit_status rankfit_broadcast_bytes(rankfit_group *group, void **data, size_t *size, int root)
{
    const struct call call = {.kind = CALL_BROADCAST_BYTES, .root = root};
    rankfit_status status;

    if (!data || !size)
        return conclude_call(group, &call,
                             set_error(RANKFIT_ERROR_ARGUMENT, "`data` or `size` is NULL"));
    if (!group)
        return conclude_call(group, &call, check_usable(group));
    /* With a wrong root nobody can tell whose bytes these are, so they are left alone. */
    status = check_rank(group, "root", root);
    if (status)
        return conclude_call(group, &call, status);
    if (group->rank != root) {
        *data = NULL;
        *size = 0;
    }
    status = check_usable(group);
    if (!status && *size > 0 && !*data)
        status = set_error(RANKFIT_ERROR_ARGUMENT, "the root's %zu bytes are NULL", *size);
    if (!status && !group->alone)
        status = exchange(group, &call, data, size);
    return conclude_call(group, &call, status);
}
