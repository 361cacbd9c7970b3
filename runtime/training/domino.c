/* This file interleaves packs, so that one's collective runs while the next computes.
 *
 * On the host, a pack's collective is waited for before the pack's next stage. On a GPU the host
 * only queues: collectives go on a second stream, which the caller's joins one compute later. */
#include <stdlib.h>

#include "checks.h"
#include "memory.h"

static const struct call ORDERING = {.kind = CALL_ORDER_STREAMS};

static rankfit_status fork_stream(rankfit_group *group, rankfit_stream stream,
                                  rankfit_stream *second)
{
    struct memory memory = memory_of(group);
    rankfit_status status = memory_check_stream(memory, stream);

    if (!status && !group->second_stream)
        status =
            memory.functions->create_stream(memory.device, &group->second_stream, thread_failure());
    if (status)
        return status;
    *second = group->second_stream;
    return memory.functions->follow(memory.device, *second, stream, thread_failure());
}

rankfit_status rankfit_stream_fork(rankfit_group *group, rankfit_stream stream,
                                   rankfit_stream *second)
{
    rankfit_status status = check_usable(group);

    if (!second)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_stream_fork: `second` is NULL");
    *second = stream;
    if (!status && memory_of(group).functions)
        status = fork_stream(group, stream, second);
    return conclude_call(group, &ORDERING, status);
}

rankfit_status rankfit_stream_join(rankfit_group *group, rankfit_stream stream)
{
    rankfit_status status = check_usable(group);

    if (!status && memory_of(group).functions && group->second_stream)
        status = memory_of(group).functions->follow(group->world->device, stream,
                                                    group->second_stream, thread_failure());
    return conclude_call(group, &ORDERING, status);
}

struct domino {
    rankfit_group *group;
    rankfit_stream stream;
    size_t pack_count;
    rankfit_work **works; /* one for each stage and pack */
};

static rankfit_status run_stage(const struct domino *domino, const struct rankfit_stage *stage,
                                size_t index)
{
    size_t pack = index % domino->pack_count;
    bool on_host = !memory_of(domino->group).functions;
    rankfit_status status = RANKFIT_OK;
    rankfit_stream second;

    if (index >= domino->pack_count && (on_host || domino->pack_count == 1)) {
        rankfit_work **earlier = &domino->works[index - domino->pack_count];

        status = rankfit_wait(*earlier);
        *earlier = NULL;
    }
    if (!status)
        status = stage->compute(stage->context, pack, domino->stream);
    if (!status)
        status = rankfit_stream_join(domino->group, domino->stream);
    if (status || !stage->communicate)
        return status;
    status = rankfit_stream_fork(domino->group, domino->stream, &second);
    return status ? status
                  : stage->communicate(stage->context, pack, second, &domino->works[index]);
}

/* Of the collectives' errors the first stands, as later ones follow from it. It also explains a
 * group that a later stage found failed. */
static rankfit_status wait_for_all(const struct domino *domino, size_t count, rankfit_status status)
{
    struct failure first = *thread_failure();

    for (size_t index = 0; index < count; index++) {
        rankfit_status own = rankfit_wait(domino->works[index]);

        if (own && (!status || (status == RANKFIT_ERROR_GROUP_FAILED && own != status))) {
            status = own;
            first = *thread_failure();
        }
    }
    *thread_failure() = first;
    return status;
}

rankfit_status rankfit_domino_forward(rankfit_group *group, const struct rankfit_stage *stages,
                                      size_t stage_count, size_t pack_count, rankfit_stream stream)
{
    struct domino domino = {group, stream, pack_count, NULL};
    rankfit_status status = check_usable(group);
    size_t count;

    for (size_t i = 0; !status && i < stage_count; i++)
        if (!stages || !stages[i].compute)
            status = set_error(RANKFIT_ERROR_ARGUMENT,
                               "rankfit_domino_forward: stage %zu has no compute function", i);
    if (!status)
        status = memory_check_stream(memory_of(group), stream);
    if (status || stage_count == 0 || pack_count == 0)
        return status;
    if (!__builtin_mul_overflow(stage_count, pack_count, &count))
        domino.works = calloc(count, sizeof(rankfit_work *));
    if (!domino.works)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory for %zu packs", pack_count);
    for (size_t index = 0; !status && index < count; index++)
        status = run_stage(&domino, &stages[index / pack_count], index);
    status = wait_for_all(&domino, count, status);
    free(domino.works);
    return status;
}
