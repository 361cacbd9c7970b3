#include "agreement.h"

#include <stdlib.h>
#include <string.h>

#include "call_text.h"
#include "engine.h"
#include "error.h"
#include "staging.h"

/* In a larger group the ranks gather their summaries, as each pair costs a round trip, and on NCCL
 * a connection. */
enum {
    MOST_RANKS_IN_PAIRS = 16
};

/* What ranks must agree on. It has no padding, so it compares as bytes. */
struct summary {
    int32_t kind;
    int32_t dtype;
    int32_t op;
    int32_t root;
    int32_t to;
    int32_t from;
    uint64_t input_count;
    uint64_t output_count;
};

static struct summary summarise(const struct call *call)
{
    return (struct summary){call->kind, call->dtype, call->op,          call->root,
                            call->to,   call->from,  call->input_count, call->output_count};
}

static const char *describe_summary(const struct summary *summary, char text[CALL_TEXT_BYTES])
{
    struct call call = {
        .kind = summary->kind,
        .dtype = summary->dtype,
        .op = summary->op,
        .root = summary->root,
        .to = summary->to,
        .from = summary->from,
        .input_count = summary->input_count,
        .output_count = summary->output_count,
    };

    return describe_call(&call, text);
}

static rankfit_status report(rankfit_group *group, const struct call *call, int other_rank,
                             const struct summary *other)
{
    char text[CALL_TEXT_BYTES];
    const char *their_call = describe_summary(other, text);

    if (call->kind == CALL_NEW_GROUP && other->kind == CALL_NEW_GROUP)
        their_call = "making a group of other ranks";
    return engine_fail(group, call,
                       set_error(RANKFIT_ERROR_MISMATCH,
                                 "rank %d of the group is in another call: %s; the ranks must make "
                                 "matching calls in the same order",
                                 other_rank, their_call));
}

static rankfit_status agree_by_gathering(rankfit_group *group, const struct call *call)
{
    struct summary mine = summarise(call);
    struct summary *all = calloc(group->size, sizeof(*all));
    struct call gather = {
        .kind = CALL_ALL_GATHER,
        .dtype = RANKFIT_UINT8,
        .input = &mine,
        .output = all,
        .input_count = sizeof(mine),
        .output_count = sizeof(mine) * group->size,
        .stream = call->stream,
    };
    rankfit_status status;

    if (!all)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    status = run_on_host_buffers(group, &gather);
    for (int rank = 0; !status && rank < group->size; rank++)
        if (memcmp(&all[rank], &mine, sizeof(mine)) != 0)
            status = report(group, call, rank, &all[rank]);
    free(all);
    return status;
}

/* Whether what `sender` sends to `receiver`, if anything, is what `receiver` expects. */
static bool direction_matches(const struct summary *sending, int sender,
                              const struct summary *receiving, int receiver)
{
    if ((sending->to == receiver) != (receiving->from == sender))
        return false;
    return sending->to != receiver || sending->input_count == receiving->output_count;
}

static rankfit_status swap_with_peer(rankfit_group *group, const struct call *call, int peer,
                                     struct summary *theirs)
{
    struct summary mine = summarise(call);
    struct call swap = {
        .kind = CALL_POINT_TO_POINT,
        .dtype = RANKFIT_UINT8,
        .to = peer,
        .from = peer,
        .input = &mine,
        .output = theirs,
        .input_count = sizeof(mine),
        .output_count = sizeof(*theirs),
        .stream = call->stream,
    };

    return run_on_host_buffers(group, &swap);
}

static rankfit_status agree_with_peer(rankfit_group *group, const struct call *call, int peer)
{
    struct summary mine = summarise(call);
    struct summary theirs = {0};
    rankfit_status status;

    if (peer == NO_RANK || peer == group->rank)
        return RANKFIT_OK;
    status = swap_with_peer(group, call, peer, &theirs);
    if (status)
        return status;
    if (mine.kind != theirs.kind || mine.dtype != theirs.dtype ||
        !direction_matches(&mine, group->rank, &theirs, peer) ||
        !direction_matches(&theirs, peer, &mine, group->rank))
        return report(group, call, peer, &theirs);
    return RANKFIT_OK;
}

/* Unlike a gather, this also meets a rank that is sending or receiving. It goes on after a
 * difference, so that the remaining ranks hear of it too. */
static rankfit_status agree_in_pairs(rankfit_group *group, const struct call *call)
{
    struct summary mine = summarise(call);
    struct summary other = mine;
    int other_rank = NO_RANK;

    for (int peer = 0; peer < group->size && other.kind != CALL_POINT_TO_POINT; peer++) {
        struct summary theirs = mine;
        rankfit_status status =
            peer == group->rank ? RANKFIT_OK : swap_with_peer(group, call, peer, &theirs);

        if (status)
            return status;
        if (memcmp(&theirs, &mine, sizeof(mine)) != 0) {
            other = theirs;
            other_rank = peer;
        }
    }
    return other_rank == NO_RANK ? RANKFIT_OK : report(group, call, other_rank, &other);
}

rankfit_status agree_on_call(rankfit_group *group, const struct call *call)
{
    int lower = call->to < call->from ? call->to : call->from;
    int higher = call->to < call->from ? call->from : call->to;
    rankfit_status status;

    if (group->alone)
        return RANKFIT_OK;
    if (call->kind != CALL_POINT_TO_POINT)
        return group->world->check_calls && group->size <= MOST_RANKS_IN_PAIRS
                   ? agree_in_pairs(group, call)
                   : agree_by_gathering(group, call);
    /* As everyone turns to the lower peer first, a ring cannot wait on itself. */
    status = agree_with_peer(group, call, lower);
    return status || higher == lower ? status : agree_with_peer(group, call, higher);
}
