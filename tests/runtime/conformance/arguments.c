/* A bad argument is refused in words, sends nothing, and leaves the group usable. */
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../support/rank.h"

#define REFUSED(call, text) FAILS(call, RANKFIT_ERROR_ARGUMENT, text)

static rankfit_status sum(rankfit_group *group, const void *input, void *output, size_t count,
                          rankfit_dtype dtype)
{
    return rankfit_all_reduce(group, input, output, count, dtype, RANKFIT_SUM, NULL, NULL);
}

static void bad_collectives(rankfit_group *world)
{
    const rankfit_dtype dtype = RANKFIT_INT32;
    int size = rankfit_group_size(world);
    int rank = rankfit_group_rank(world);
    char *buffer = backend_buffer(world, NULL, 4096);
    uint64_t transfers = stats_of(world).transfers;
    rankfit_work *work = (rankfit_work *)buffer;
    void *bytes = NULL;
    size_t length = 1;

    REFUSED(sum(world, NULL, buffer, 1, dtype), "a buffer is NULL");
    SAYS("all-reduce (sum) of 1 int32 on group 'world'");
    REFUSED(sum(world, buffer, NULL, 1, dtype), "a buffer is NULL");
    REFUSED(sum(world, buffer + 1, buffer + 1, 1, dtype), "not aligned");
    REFUSED(sum(world, buffer, buffer + 4, 2, dtype), "overlap");
    REFUSED(sum(world, buffer, buffer, 1, 99), "99 is not a rankfit_dtype");
    REFUSED(sum(world, buffer, buffer, 1, RANKFIT_BOOL), "bool cannot be reduced");
    REFUSED(sum(world, buffer, buffer, SIZE_MAX / 2, dtype), "larger than any memory");
    REFUSED(rankfit_all_reduce(world, buffer, buffer, 1, dtype, 4, NULL, &work), "rankfit_op");
    CHECK(!work);
    REFUSED(rankfit_all_gather(world, buffer, buffer, SIZE_MAX / 2 + 1, RANKFIT_UINT8, NULL, NULL),
            "larger than any memory");
    REFUSED(rankfit_all_gather(world, buffer + 4, buffer, 2, dtype, NULL, NULL), "overlap");
    REFUSED(rankfit_reduce_scatter(world, buffer, buffer + 4, 2, dtype, RANKFIT_SUM, NULL, NULL),
            "overlap");
    REFUSED(rankfit_broadcast(world, buffer, 1, dtype, size, NULL, NULL), "not a world rank");
    REFUSED(rankfit_broadcast(world, buffer, 1, dtype, -1, NULL, NULL), "the root is -1");
    REFUSED(rankfit_send(world, buffer, 1, dtype, -1, NULL, NULL), "the receiver is -1");
    REFUSED(rankfit_receive(world, buffer, 1, dtype, size, NULL, NULL), "the sender is");
    REFUSED(rankfit_send(world, buffer, 1, dtype, rank, NULL, NULL), "to itself");
    REFUSED(rankfit_receive(world, buffer, 1, dtype, rank, NULL, NULL), "to itself");
    REFUSED(rankfit_send_receive(world, buffer, 1, rank, buffer, 1, rank, dtype, NULL, NULL),
            "overlap");
    REFUSED(rankfit_broadcast_bytes(world, &bytes, &length, rank), "bytes are NULL");
    REFUSED(rankfit_broadcast_bytes(world, &bytes, &length, size), "the root is");
    REFUSED(rankfit_broadcast_bytes(world, NULL, &length, 0), "is NULL");
    REFUSED(rankfit_broadcast_batch(world, NULL, 0, RANKFIT_FLOAT32, 0, NULL, NULL), "is NULL");
    EQUAL(stats_of(world).transfers, transfers);
    OK(sum(world, NULL, NULL, 0, dtype));
    rankfit_buffer_free(world, buffer);
    check_group_works(world);
}

static void bad_groups(rankfit_group *world)
{
    int size = rankfit_group_size(world);
    struct rankfit_mesh mesh = {1, size + 1, 1};
    rankfit_group *group;

    REFUSED(rankfit_subgroup(world, NULL, 0, NULL, &group), "empty");
    REFUSED(rankfit_subgroup(world, (int[]){0, 0}, 2, NULL, &group), "rank 0 is in the list twice");
    REFUSED(rankfit_subgroup(world, &size, 1, NULL, &group), "the member is");
    REFUSED(rankfit_subgroup(world, (int[]){0}, 1, NULL, NULL), "is NULL");
    REFUSED(rankfit_axis_group(world, &mesh, RANKFIT_AXIS_DATA, &group), "the mesh is not one of");
    REFUSED(rankfit_axis_group(world, NULL, RANKFIT_AXIS_DATA, &group), "the mesh is not one of");
    REFUSED(rankfit_axis_group(world, &mesh, 3, &group), "rankfit_axis");
    REFUSED(rankfit_group_mesh(world, -1, -1, &mesh), "positive sizes");
    REFUSED(rankfit_group_stats(world, &(struct rankfit_stats){0}), "set `size`");
    REFUSED(rankfit_group_set_timeout(world, 0), "positive number of seconds");
    REFUSED(rankfit_group_set_timeout(world, NAN), "positive number of seconds");
    check_group_works(world);
}

static void bad_options(rankfit_group *world)
{
    const struct rankfit_options good = RANKFIT_OPTIONS_INIT;
    struct rankfit_options options[] = {{0}, good, good, good, good};
    static const char *const WORDS[] = {"RANKFIT_OPTIONS_INIT", "flags", "timeout", "device"};

    options[1].flags = 0x80;
    options[2].timeout_seconds = -1;
    options[3].device = -2;
    options[4].backend = "gloo";
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        REFUSED(rankfit_init(&options[i], &world), WORDS[i]);
    FAILS(rankfit_init(&options[4], &world), RANKFIT_ERROR_SETUP, "no backend 'gloo'");
    CHECK(!world);
    REFUSED(rankfit_init(NULL, NULL), "is NULL");
}

/* As a loader's worker is. Its teardown must not touch what the rank still uses. */
static void forked_child_is_refused(rankfit_group *world)
{
    void *buffer = backend_buffer(world, NULL, 4);
    rankfit_batch *batch;
    int status = -1;
    pid_t child;
    bool stop;

    OK(rankfit_batch_create(&batch));
    OK(rankfit_broadcast_batch(world,
                               &(struct rankfit_tensor){"x", &status, .dtype = RANKFIT_INT32}, 1,
                               RANKFIT_FLOAT32, 0, NULL, batch));
    OK(rankfit_should_stop(world, NULL, &stop));
    child = fork();
    if (child == 0) {
        rankfit_group *again;

        FAILS(rankfit_barrier(world, NULL, NULL), RANKFIT_ERROR_SETUP, "forked child");
        FAILS(rankfit_init(NULL, &again), RANKFIT_ERROR_SETUP, "forked child");
        FAILS(rankfit_should_stop(world, NULL, &stop), RANKFIT_ERROR_SETUP, "forked child");
        rankfit_batch_destroy(batch);
        rankfit_buffer_free(world, buffer);
        rankfit_finalize(world);
        _exit(0);
    }
    EQUAL(waitpid(child, &status, 0), child);
    EQUAL(status, 0);
    rankfit_batch_destroy(batch);
    rankfit_buffer_free(world, buffer);
    check_group_works(world);
}

const struct test_case ARGUMENT_CASES[] = {
    {"bad-collectives", bad_collectives},
    {"bad-groups", bad_groups},
    {"bad-options", bad_options},
    {"forked-child-is-refused", forked_child_is_refused},
    {0},
};
