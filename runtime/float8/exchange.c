#include "exchange.h"

#include <stdlib.h>

#include "engine.h"
#include "error.h"

struct unwaited {
    rankfit_work *work;
    struct unwaited *next;
};

static void collect_work(struct exchange *exchange, bool all)
{
    struct unwaited **link = &exchange->unwaited;

    while (*link) {
        struct unwaited *entry = *link;

        if (all || rankfit_work_done(entry->work)) {
            rankfit_wait(entry->work);
            *link = entry->next;
            free(entry);
        } else {
            link = &entry->next;
        }
    }
}

void exchange_destroy(struct exchange *exchange, struct memory memory)
{
    collect_work(exchange, true);
    memory_free(memory, exchange->buffer);
    *exchange = (struct exchange){0};
}

rankfit_status exchange_reserve(struct exchange *exchange, struct memory memory, size_t bytes)
{
    const size_t least = 256; /* so that it seldom grows: freeing waits for the whole GPU */
    rankfit_status status;

    if (bytes <= exchange->bytes)
        return RANKFIT_OK;
    if (bytes < least)
        bytes = least;
    exchange_destroy(exchange, memory);
    status = memory_alloc(memory, bytes, &exchange->buffer);
    exchange->bytes = status ? 0 : bytes;
    return status;
}

rankfit_status exchange_maximum(struct exchange *exchange, rankfit_group *group, size_t bytes,
                                rankfit_stream stream, rankfit_work **work)
{
    bool on_host = rankfit_group_device(group) == RANKFIT_HOST;
    rankfit_status status =
        rankfit_all_reduce(group, exchange->buffer, exchange->buffer, bytes / sizeof(amax_bits),
                           RANKFIT_INT32, RANKFIT_MAX, stream, on_host ? NULL : work);

    if (!on_host)
        return status;
    if (status) {
        *exchange = (struct exchange){0}; /* MPI may still write to the buffer */
        return status;
    }
    return engine_skip(work);
}

rankfit_status exchange_maximum_unwaited(struct exchange *exchange, rankfit_group *group,
                                         size_t bytes, rankfit_stream stream)
{
    struct unwaited *entry;
    rankfit_status status;

    collect_work(exchange, false);
    entry = malloc(sizeof(*entry));
    if (!entry)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    status = exchange_maximum(exchange, group, bytes, stream, &entry->work);
    if (status) {
        free(entry);
        return status;
    }
    entry->next = exchange->unwaited;
    exchange->unwaited = entry;
    return RANKFIT_OK;
}
