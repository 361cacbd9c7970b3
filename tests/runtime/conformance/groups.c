/* Subgroups, the groups of a mesh, and what a group says of itself. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "trial.h"

enum {
    MOST_RANKS = 16
};

/* `members` are world ranks. A rank that is not among them has no group. */
static void check_members(rankfit_group *world, rankfit_group *group, const int *members, int count)
{
    int own = -1;

    for (int i = 0; i < count; i++)
        if (members[i] == rankfit_group_rank(world))
            own = i;
    EQUAL(rankfit_group_rank(group), own);
    EQUAL(group != NULL, own >= 0);
    if (!group)
        return;
    EQUAL(rankfit_group_size(group), count);
    EQUAL(rankfit_to_world_rank(group, -1), -1);
    EQUAL(rankfit_to_world_rank(group, count), -1);
    for (int world_rank = -1; world_rank <= rankfit_group_size(world); world_rank++) {
        int expected = count - 1;

        while (expected >= 0 && members[expected] != world_rank)
            expected--;
        EQUAL(rankfit_from_world_rank(group, world_rank), expected);
        if (expected >= 0)
            EQUAL(rankfit_to_world_rank(group, expected), world_rank);
    }
}

static void world_describes_itself(rankfit_group *world)
{
    const char *backend = getenv("RANKFIT_BACKEND");
    const char *rank = getenv(on_gpu(world) ? "RANK" : "OMPI_COMM_WORLD_RANK");
    struct rankfit_stats before = stats_of(world);
    bool sends = rankfit_group_size(world) > 1 || !takes_shortcuts();

    CHECK(backend && strcmp(rankfit_group_backend(world), backend) == 0);
    CHECK(strcmp(rankfit_group_name(world), "world") == 0);
    CHECK(rank && rankfit_group_rank(world) == strtol(rank, NULL, 10));
    EQUAL(rankfit_group_device(world), strcmp(backend, "nccl") ? -1 : rankfit_group_rank(world));
    CHECK(!rankfit_group_failed(world));
    run_trial(world, (struct trial){.dtype = RANKFIT_INT32, .count = 10});
    if (!checks_calls())
        EQUAL(stats_of(world).bytes - before.bytes, sends ? 40 : 0);
}

/* Three groups that share ranks, none in the world's order, with work in flight on all at once. */
static void overlapping_subgroups(rankfit_group *world)
{
    int size = rankfit_group_size(world);
    int members[3][MOST_RANKS];
    int counts[3] = {size > 1 ? size - 1 : 1, size / 2 + 1, size};
    rankfit_group *groups[3];
    struct trial trials[3];

    for (int i = 0; i < size; i++) {
        members[0][i] = size - 1 - i;
        members[1][i] = (i + 1) % counts[1];
        members[2][i] = (i + size / 2) % size;
    }
    for (int g = 0; g < 3; g++) {
        OK(rankfit_subgroup(world, members[g], counts[g], "overlapping", &groups[g]));
        check_members(world, groups[g], members[g], counts[g]);
        trials[g] = (struct trial){.operation = BROADCAST,
                                   .dtype = RANKFIT_INT32,
                                   .count = 50000,
                                   .root = counts[g] - 1,
                                   .asynchronous = true};
    }
    for (int g = 0; g < 3; g++) {
        if (groups[g]) {
            try_every_operation(groups[g]);
            trial_prepare(&trials[g], groups[g]);
        }
    }
    for (int g = 0; g < 3; g++)
        if (groups[g])
            trial_start(&trials[g]);
    for (int g = 2; g >= 0; g--) {
        if (groups[g]) {
            trial_check(&trials[g]);
            trial_free(&trials[g]);
        }
        rankfit_group_destroy(groups[g]);
    }
}

static void subgroup_outlives_its_parent(rankfit_group *world)
{
    int size = rankfit_group_size(world);
    int count = (size + 1) / 2;
    int reversed[MOST_RANKS];
    int evens[MOST_RANKS];
    int members[MOST_RANKS];
    rankfit_group *parent;
    rankfit_group *child;

    for (int i = 0; i < size; i++) {
        reversed[i] = size - 1 - i;
        evens[i] = 2 * i;
        members[i] = size - 1 - 2 * i;
    }
    OK(rankfit_subgroup(world, reversed, size, "parent", &parent));
    OK(rankfit_subgroup(parent, evens, count, NULL, &child));
    rankfit_group_destroy(parent);
    check_members(world, child, members, count);
    if (child)
        try_every_operation(child);
    rankfit_group_destroy(child);
}

static void check_axis(rankfit_group *world, const struct rankfit_mesh *mesh, rankfit_axis axis)
{
    static const char *const NAMES[] = {"tensor", "data", "pipeline"};
    uint32_t rank = rankfit_group_rank(world);
    uint32_t index[] = {rankfit_mesh_tensor_index(mesh, rank), rankfit_mesh_data_index(mesh, rank),
                        rankfit_mesh_pipeline_index(mesh, rank)};
    int count = (int)(uint32_t[]){mesh->tensor, mesh->data, mesh->pipeline}[axis];
    int members[MOST_RANKS];
    rankfit_group *group;

    for (int i = 0; i < count; i++) {
        index[axis] = i;
        members[i] = (int)(index[0] + mesh->tensor * (index[1] + mesh->data * index[2]));
    }
    OK(rankfit_axis_group(world, mesh, axis, &group));
    check_members(world, group, members, count);
    CHECK(strcmp(rankfit_group_name(group), NAMES[axis]) == 0);
    run_trial(group, (struct trial){.operation = ALL_GATHER, .count = 3});
    run_trial(group, (struct trial){.operation = BROADCAST, .count = 3, .root = count - 1});
    rankfit_group_destroy(group);
}

static void mesh_groups(rankfit_group *world)
{
    int size = rankfit_group_size(world);
    struct rankfit_mesh mesh;

    for (int tensor = 1; tensor <= size; tensor++) {
        for (int pipeline = 1; pipeline <= 3; pipeline++) {
            if (size % (tensor * pipeline) != 0) {
                FAILS(rankfit_group_mesh(world, tensor, pipeline, &mesh), RANKFIT_ERROR_ARGUMENT,
                      "does not divide");
                continue;
            }
            OK(rankfit_group_mesh(world, tensor, pipeline, &mesh));
            EQUAL(mesh.data, size / tensor / pipeline);
            for (rankfit_axis axis = 0; axis <= RANKFIT_AXIS_PIPELINE; axis++)
                check_axis(world, &mesh, axis);
        }
    }
}

static void group_of_one_is_free(rankfit_group *world)
{
    int last = rankfit_group_size(world) - 1;
    rankfit_group *group;

    OK(rankfit_subgroup(world, &last, 1, "one", &group));
    check_members(world, group, &last, 1);
    if (!group)
        return;
    try_every_operation(group);
    EQUAL(stats_of(group).transfers == 0, takes_shortcuts());
    CHECK(stats_of(group).scratch_bytes == 0 || !takes_shortcuts());
    rankfit_group_destroy(group);
}

static void outsiders_get_an_error(rankfit_group *world)
{
    const rankfit_dtype dtype = RANKFIT_INT32;
    struct rankfit_stats stats = {.size = sizeof(stats)};
    struct rankfit_mesh mesh = {1, 1, 1};
    rankfit_group *made = world;
    rankfit_work *work = (rankfit_work *)world;
    rankfit_batch *batch;
    int32_t word = 0;
    void *data = NULL;
    size_t size = 0;

    OK(rankfit_batch_create(&batch));
    const rankfit_status statuses[] = {
        rankfit_broadcast(NULL, &word, 1, dtype, 0, NULL, &work),
        rankfit_all_reduce(NULL, &word, &word, 1, dtype, RANKFIT_SUM, NULL, NULL),
        rankfit_reduce_scatter(NULL, &word, &word, 1, dtype, RANKFIT_SUM, NULL, NULL),
        rankfit_all_gather(NULL, &word, &word, 1, dtype, NULL, NULL),
        rankfit_send(NULL, &word, 1, dtype, 0, NULL, NULL),
        rankfit_receive(NULL, &word, 1, dtype, 0, NULL, NULL),
        rankfit_send_receive(NULL, NULL, 0, 0, NULL, 0, 0, dtype, NULL, NULL),
        rankfit_broadcast_bytes(NULL, &data, &size, 0),
        rankfit_broadcast_batch(NULL, NULL, 0, RANKFIT_FLOAT32, 0, NULL, batch),
        rankfit_subgroup(NULL, &word, 1, NULL, &made),
        rankfit_axis_group(NULL, &mesh, RANKFIT_AXIS_DATA, &made),
        rankfit_group_mesh(NULL, 1, 1, &mesh),
        rankfit_group_stats(NULL, &stats),
        rankfit_group_set_timeout(NULL, 1),
        rankfit_buffer_alloc(NULL, 1, &data),
        rankfit_buffer_copy(NULL, &word, &word, 1, NULL),
    };

    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        EQUAL(statuses[i], RANKFIT_ERROR_NOT_MEMBER);
    FAILS(rankfit_barrier(NULL, NULL, NULL), RANKFIT_ERROR_NOT_MEMBER,
          "barrier: this rank is outside the group");
    CHECK(!work && !made);
    EQUAL(rankfit_group_size(NULL), 0);
    EQUAL(rankfit_to_world_rank(NULL, 0), -1);
    EQUAL(rankfit_from_world_rank(NULL, 0), -1);
    rankfit_batch_destroy(batch);
}

/* It also leaves a subgroup for the end of the world to destroy. */
static void destroy_lets_work_end(rankfit_group *world)
{
    struct trial trial = {.dtype = RANKFIT_INT32, .count = 100000, .asynchronous = true};
    rankfit_group *group = copy_of(world, "brief");

    trial_prepare(&trial, group);
    trial_start(&trial);
    rankfit_group_destroy(group);
    CHECK(rankfit_work_done(trial.work));
    trial.group = copy_of(world, "left behind");
    trial_check(&trial);
    trial_free(&trial);
}

static void *use_group(void *group)
{
    try_every_operation(group);
    return NULL;
}

/* NCCL needs one order of launches on all ranks, so there the threads take turns. */
static void threads_have_own_groups(rankfit_group *world)
{
    rankfit_group *groups[] = {copy_of(world, "first"), copy_of(world, "second")};
    pthread_t threads[2];

    EQUAL(pthread_create(&threads[0], NULL, use_group, groups[0]), 0);
    if (on_gpu(world))
        pthread_join(threads[0], NULL);
    EQUAL(pthread_create(&threads[1], NULL, use_group, groups[1]), 0);
    if (!on_gpu(world))
        pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    rankfit_group_destroy(groups[0]);
    rankfit_group_destroy(groups[1]);
}

const struct test_case GROUP_CASES[] = {
    {"world-describes-itself", world_describes_itself},
    {"overlapping-subgroups", overlapping_subgroups},
    {"subgroup-outlives-its-parent", subgroup_outlives_its_parent},
    {"mesh-groups", mesh_groups},
    {"group-of-one-is-free", group_of_one_is_free},
    {"outsiders-get-an-error", outsiders_get_an_error},
    {"destroy-lets-work-end", destroy_lets_work_end},
    {"threads-have-own-groups", threads_have_own_groups},
    {0},
};
