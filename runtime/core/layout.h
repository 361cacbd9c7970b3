/* A batch's message begins with a layout that says what follows it: a header, then the key, type
 * and shape of each tensor. Every message carries one, so ranks share no state that could drift
 * apart. This module writes a layout on the root, and checks and reads it on every rank. */
#ifndef RANKFIT_LAYOUT_H
#define RANKFIT_LAYOUT_H

#include "rankfit.h"

enum layout_kind {
    LAYOUT_TENSORS = 0x52464231,
    LAYOUT_END_OF_DATA = 0x52464531
};

struct layout_header {
    uint64_t kind;
    uint64_t count;
    uint64_t layout_bytes;  /* this header and the entries */
    uint64_t message_bytes; /* with the tensors */
};

/* A layout is in host memory, also where the message is on a GPU. */
struct layout {
    struct layout_header *header; /* the entries follow it */
    size_t capacity;
};

/* Makes room for `bytes`, and keeps the contents. */
rankfit_status layout_reserve(struct layout *layout, size_t bytes);

/* Checks the root's arguments and describes them. NULL for `tensors` is the end of the data. */
rankfit_status layout_write(struct layout *layout, const struct rankfit_tensor *tensors,
                            size_t count, rankfit_dtype float32_as);

/* Whether a received header is one at all. */
bool layout_plausible(const struct layout_header *header);

bool layout_equal(const struct layout *a, const struct layout *b);

/* Fills in header->count tensors, which point into `layout` and `message`. False if the entries do
 * not fit the header. */
bool layout_read(const struct layout *layout, char *message, struct rankfit_tensor *tensors);

/* Returns SIZE_MAX if the shape is negative or too large. */
size_t tensor_bytes(const int64_t *shape, int dimensions, rankfit_dtype dtype);

#endif
