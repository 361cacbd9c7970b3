/* The checking mode: the last rank makes another call than the rest, and all are told. */
#include "faults.h"

enum difference {
    OTHER_COUNT,
    NO_ELEMENTS,
    OTHER_TYPE,
    OTHER_REDUCTION,
    OTHER_COLLECTIVE,
    BARRIER_INSTEAD,
    BYTES_INSTEAD,
    BATCH_INSTEAD,
    GROUP_INSTEAD,
    DIFFERENCE_COUNT
};

static const char USUAL_CALL[] = "all-reduce (sum) of 8 float32";
static const char *const ODD_CALLS[] = {
    "all-reduce (sum) of 9 float32", "all-reduce (sum) of 0 float32", "all-reduce (sum) of 8 int32",
    "all-reduce (max) of 8 float32", "broadcast of 8 float32",        "barrier",
    "byte broadcast from rank 0",    "batch broadcast from rank 0",   "making a group",
};

static rankfit_status usual_call(rankfit_group *group, void *buffer)
{
    return rankfit_all_reduce(group, buffer, buffer, 8, RANKFIT_FLOAT32, RANKFIT_SUM, NULL, NULL);
}

static rankfit_status odd_call(enum difference how, rankfit_group *group, void *buffer,
                               rankfit_batch *batch)
{
    size_t count = how == OTHER_COUNT ? 9 : how == NO_ELEMENTS ? 0 : 8;
    rankfit_group *made;

    switch (how) {
    case OTHER_COLLECTIVE:
        return rankfit_broadcast(group, buffer, count, RANKFIT_FLOAT32, 0, NULL, NULL);
    case BARRIER_INSTEAD:
        return rankfit_barrier(group, NULL, NULL);
    case BYTES_INSTEAD:
        return rankfit_broadcast_bytes(group, &buffer, &count, 0);
    case BATCH_INSTEAD:
        return rankfit_broadcast_batch(group, NULL, 0, RANKFIT_FLOAT32, 0, NULL, batch);
    case GROUP_INSTEAD:
        return rankfit_subgroup(group, (int[]){0}, 1, NULL, &made);
    default:
        return rankfit_all_reduce(group, buffer, buffer, count,
                                  how == OTHER_TYPE ? RANKFIT_INT32 : RANKFIT_FLOAT32,
                                  how == OTHER_REDUCTION ? RANKFIT_MAX : RANKFIT_SUM, NULL, NULL);
    }
}

static void check_mismatch(rankfit_status status, rankfit_group *group, const char *one_call,
                           const char *other_call)
{
    FAILS(status, RANKFIT_ERROR_MISMATCH, "is in another call");
    SAYS(one_call);
    SAYS(other_call);
    SAYS("group 'odd'");
    CHECK(rankfit_group_failed(group));
    rankfit_group_destroy(group);
}

static void mismatched_collectives(rankfit_group *control)
{
    rankfit_group *world = join_world(is_last(control) ? RANKFIT_CHECK_CALLS : 0);
    void *buffer = backend_buffer(control, NULL, 64);
    rankfit_group *group;
    rankfit_batch *batch;

    OK(rankfit_batch_create(&batch));
    for (enum difference how = 0; how < DIFFERENCE_COUNT; how++) {
        group = copy_of(world, "odd");
        set_context("%s", ODD_CALLS[how]);
        check_mismatch(is_last(group) ? odd_call(how, group, buffer, batch)
                                      : usual_call(group, buffer),
                       group, USUAL_CALL, ODD_CALLS[how]);
    }
    group = copy_of(world, "odd");
    check_mismatch(rankfit_broadcast(group, buffer, 1, RANKFIT_INT32, is_last(group), NULL, NULL),
                   group, "from rank 0", "from rank 1");
    check_group_works(world);
    rankfit_batch_destroy(batch);
    rankfit_buffer_free(control, buffer);
    rankfit_finalize(world);
}

/* Rank 0 of a pair always sends 8 float32. */
static void mismatched_pairs(rankfit_group *control)
{
    static const char *const ANSWERS[] = {"receive of 9 float32", "receive of 8 int32",
                                          "send of 8 float32 to rank 0", USUAL_CALL,
                                          "byte broadcast"};
    rankfit_group *world = join_world(RANKFIT_CHECK_CALLS);
    void *buffer = backend_buffer(control, NULL, 64);

    for (size_t i = 0; i < COUNT_OF(ANSWERS); i++) {
        rankfit_group *pair;
        rankfit_status status;

        set_context("%s", ANSWERS[i]);
        OK(rankfit_subgroup(world, (int[]){1, 0}, 2, "odd", &pair));
        if (!pair)
            continue;
        if (rankfit_group_rank(pair) == 0 || i == 2)
            status = rankfit_send(pair, buffer, 8, RANKFIT_FLOAT32, !is_last(pair), NULL, NULL);
        else if (i < 2)
            status = rankfit_receive(pair, buffer, i ? 8 : 9, i ? RANKFIT_INT32 : RANKFIT_FLOAT32,
                                     0, NULL, NULL);
        else
            status = i == 3 ? usual_call(pair, buffer) : odd_call(BYTES_INSTEAD, pair, NULL, NULL);
        check_mismatch(status, pair, "send of 8 float32 to rank 1", ANSWERS[i]);
    }
    check_group_works(world);
    rankfit_buffer_free(control, buffer);
    rankfit_finalize(world);
}

/* This is checked in any mode. A flag that one rank sets holds for all. */
static void mismatched_groups(rankfit_group *control)
{
    rankfit_group *world = join_world(is_last(control) ? RANKFIT_NO_SHORTCUTS : 0);
    rankfit_group *group;
    rankfit_group *made;

    OK(rankfit_subgroup(world, (int[]){0}, 1, "one", &group));
    if (group)
        check_group_works(group);
    rankfit_group_destroy(group);
    group = copy_of(world, "odd");
    check_mismatch(rankfit_subgroup(group, (int[]){is_last(group)}, 1, NULL, &made), group,
                   "making a group on", "making a group of other ranks");
    CHECK(!made);
    rankfit_finalize(world);
}

const struct test_case MISMATCH_CASES[] = {
    {"mismatched-collectives", mismatched_collectives},
    {"mismatched-pairs", mismatched_pairs},
    {"mismatched-groups", mismatched_groups},
    {0},
};
