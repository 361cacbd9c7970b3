/* Ranks agree on a scale through an all-reduce of their amax values. A failed all-reduce leaves its
 * buffer undefined, so it runs on this separate buffer and never on a scaling's own numbers. */
#ifndef RANKFIT_FLOAT8_EXCHANGE_H
#define RANKFIT_FLOAT8_EXCHANGE_H

#include "context.h"

/* A zeroed struct is an empty buffer. */
struct exchange {
    void *buffer;
    size_t bytes;
    struct unwaited *unwaited; /* all-reduces that nobody else will pass to rankfit_wait() */
};

rankfit_status exchange_reserve(struct exchange *exchange, struct memory memory, size_t bytes);
void exchange_destroy(struct exchange *exchange, struct memory memory);

/* Makes each amax in the first `bytes` the largest of the group. `work` is as in rankfit.h, except
 * that on the host it blocks. So whatever is queued next sees the result. */
rankfit_status exchange_maximum(struct exchange *exchange, rankfit_group *group, size_t bytes,
                                rankfit_stream stream, rankfit_work **work);

/* The same without a work to wait for. A failure on a GPU shows in the group's next operation. */
rankfit_status exchange_maximum_unwaited(struct exchange *exchange, rankfit_group *group,
                                         size_t bytes, rankfit_stream stream);

#endif
