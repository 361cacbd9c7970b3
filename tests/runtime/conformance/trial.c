#include "trial.h"

#include <stdlib.h>
#include <string.h>

#include "reference.h"

static size_t input_count(const struct trial *trial)
{
    return trial->count *
           (trial->operation == REDUCE_SCATTER ? rankfit_group_size(trial->group) : 1);
}

static size_t output_count(const struct trial *trial)
{
    return trial->count * (trial->operation == ALL_GATHER ? rankfit_group_size(trial->group) : 1);
}

static int neighbour(const struct trial *trial, int rank, int step)
{
    int size = rankfit_group_size(trial->group);

    return (rank + size + step) % size;
}

/* By world rank, so that a group with the wrong members or order gives a wrong result. */
static void fill_input_of(const struct trial *trial, int rank, void *data, size_t first,
                          size_t count)
{
    fill_tensor(data, first, count, trial->dtype,
                trial->count * 64 + rankfit_to_world_rank(trial->group, rank));
}

static void describe(const struct trial *trial)
{
    static const char *const NAMES[] = {"all-reduce", "reduce-scatter", "broadcast",
                                        "all-gather", "ring",           "send"};

    set_context("%s on '%s': type %d, op %d, count %zu, root %d%s%s", NAMES[trial->operation],
                rankfit_group_name(trial->group), trial->dtype, trial->op, trial->count,
                trial->root, trial->in_place ? ", in place" : "",
                trial->asynchronous ? ", asynchronous" : "");
}

void trial_prepare(struct trial *trial, rankfit_group *group)
{
    size_t size = rankfit_dtype_size(trial->dtype);
    size_t margin = 3 * size; /* so the buffers are aligned to their elements and no more */
    size_t own_shard = rankfit_group_rank(group) * trial->count * size;

    trial->group = group;
    describe(trial);
    trial->input_at = margin;
    trial->output_at = 2 * margin + input_count(trial) * size;
    trial->arena_bytes = trial->output_at + output_count(trial) * size + margin;
    if (trial->operation == BROADCAST || (trial->in_place && trial->operation == ALL_REDUCE))
        trial->output_at = trial->input_at;
    else if (trial->in_place && trial->operation == REDUCE_SCATTER)
        trial->output_at = trial->input_at + own_shard;
    else if (trial->in_place && trial->operation == ALL_GATHER)
        trial->input_at = trial->output_at + own_shard;
    trial->before = memset(host_buffer(trial->arena_bytes), 0x5a, trial->arena_bytes);
    fill_input_of(trial, rankfit_group_rank(group), trial->before + trial->input_at, 0,
                  input_count(trial));
    trial->arena = backend_buffer(group, trial->before, trial->arena_bytes);
}

static rankfit_status call(struct trial *trial)
{
    rankfit_group *group = trial->group;
    rankfit_work **work = trial->asynchronous ? &trial->work : NULL;
    rankfit_stream stream = trial->stream;
    rankfit_dtype dtype = trial->dtype;
    char *input = trial->arena + trial->input_at;
    char *output = trial->arena + trial->output_at;
    size_t count = trial->count;
    int rank = rankfit_group_rank(group);
    int next = neighbour(trial, rank, 1);
    int previous = neighbour(trial, rank, -1);

    if (trial->operation == ALL_REDUCE)
        return rankfit_all_reduce(group, input, output, count, dtype, trial->op, stream, work);
    if (trial->operation == REDUCE_SCATTER)
        return rankfit_reduce_scatter(group, input, output, count, dtype, trial->op, stream, work);
    if (trial->operation == BROADCAST)
        return rankfit_broadcast(group, output, count, dtype, trial->root, stream, work);
    if (trial->operation == ALL_GATHER)
        return rankfit_all_gather(group, input, output, count, dtype, stream, work);
    if (trial->operation == RING || next == rank)
        return rankfit_send_receive(group, input, count, next, output, count, previous, dtype,
                                    stream, work);
    if (rank == trial->root)
        return rankfit_send(group, input, count, dtype, next, stream, work);
    if (previous == trial->root)
        return rankfit_receive(group, output, count, dtype, previous, stream, work);
    return RANKFIT_OK;
}

void trial_start(struct trial *trial)
{
    describe(trial);
    OK(call(trial));
}

static void check_reduced(const struct trial *trial, const char *output)
{
    int size = rankfit_group_size(trial->group);
    size_t first =
        trial->operation == REDUCE_SCATTER ? rankfit_group_rank(trial->group) * trial->count : 0;
    void **parts = host_buffer(size * sizeof(*parts));

    for (int rank = 0; rank < size; rank++) {
        parts[rank] = host_buffer(trial->count * rankfit_dtype_size(trial->dtype));
        fill_input_of(trial, rank, parts[rank], first, trial->count);
    }
    check_reduction(output, parts, size, trial->count, trial->dtype, trial->op);
    for (int rank = 0; rank < size; rank++)
        free(parts[rank]);
    free(parts);
}

void trial_check(struct trial *trial)
{
    size_t shard_bytes = trial->count * rankfit_dtype_size(trial->dtype);
    int previous = neighbour(trial, rankfit_group_rank(trial->group), -1);
    char *after = host_buffer(trial->arena_bytes);
    char *expected = trial->before + trial->output_at;

    describe(trial);
    OK(rankfit_wait(trial->work));
    /* On the default stream, which does not wait for the trial's: the result must be there. */
    OK(rankfit_buffer_copy(trial->group, after, trial->arena, trial->arena_bytes, NULL));
    if (trial->operation == ALL_REDUCE || trial->operation == REDUCE_SCATTER) {
        check_reduced(trial, after + trial->output_at);
        memcpy(expected, after + trial->output_at, shard_bytes);
    } else if (trial->operation == ALL_GATHER) {
        for (int rank = 0; rank < rankfit_group_size(trial->group); rank++)
            fill_input_of(trial, rank, expected + rank * shard_bytes, 0, trial->count);
    } else if (trial->operation == BROADCAST) {
        fill_input_of(trial, trial->root, expected, 0, trial->count);
    } else if (trial->operation == RING || previous == trial->root) {
        fill_input_of(trial, previous, expected, 0, trial->count);
    }
    CHECK(memcmp(after, trial->before, trial->arena_bytes) == 0);
    free(after);
}

void trial_free(struct trial *trial)
{
    rankfit_buffer_free(trial->group, trial->arena);
    free(trial->before);
}

void run_trial(rankfit_group *group, struct trial trial)
{
    trial_prepare(&trial, group);
    trial_start(&trial);
    trial_check(&trial);
    trial_free(&trial);
}

void try_every_operation(rankfit_group *group)
{
    for (enum operation operation = 0; operation < OPERATION_COUNT; operation++) {
        bool rooted = operation == BROADCAST || operation == SEND_TO_NEXT;

        for (int root = rooted ? rankfit_group_size(group) - 1 : 0; root >= 0; root--)
            run_trial(group, (struct trial){.operation = operation,
                                            .dtype = RANKFIT_INT64,
                                            .count = 700,
                                            .root = root});
    }
    OK(rankfit_barrier(group, NULL, NULL));
}
