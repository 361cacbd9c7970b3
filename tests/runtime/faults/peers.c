/* A rank is killed or stopped. The others get an error that names the call, and can tear down. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "faults.h"

/* More than a backend takes in without the receiver. */
enum {
    BYTES = 32 << 20
};

struct loss lose_last_rank(rankfit_group *world, int signal)
{
    int last = rankfit_group_size(world) - 1;
    struct loss loss = {.world = world, .process = getpid(), .signal = signal};
    int *others = host_buffer(last * sizeof(*others));
    void *data = &loss.process;
    size_t size = sizeof(loss.process);

    for (int i = 0; i < last; i++)
        others[i] = i;
    OK(rankfit_subgroup(world, others, last, "survivors", &loss.survivors));
    free(others);
    OK(rankfit_broadcast_bytes(world, &data, &size, last));
    /* The others may still need it for what it has finished itself, so each says when it is done.
     */
    void *word = backend_buffer(world, &last, sizeof(last));

    for (int rank = 0; is_last(world) && rank < last; rank++)
        OK(rankfit_receive(world, word, 1, RANKFIT_INT32, rank, NULL, NULL));
    if (is_last(world))
        raise(signal);
    OK(rankfit_send(world, word, 1, RANKFIT_INT32, last, NULL, NULL));
    rankfit_buffer_free(world, word);
    loss.process = *(int *)data;
    free(data);
    return loss;
}

void end_loss(struct loss loss)
{
    check_group_works(loss.survivors);
    if (loss.signal == SIGSTOP && rankfit_group_rank(loss.survivors) == 0)
        EQUAL(kill(loss.process, SIGKILL), 0);
    rankfit_group_destroy(loss.survivors);
    rankfit_group_abort(loss.world);
}

static const char *const CALLS[] = {
    "all-reduce (sum) of 1000 float32",
    "reduce-scatter (max) of 100000 float32 per rank",
    "all-gather of 10 float32 per rank",
    "broadcast of 1000 float32 from rank",
    "receive of 1000 float32 from rank",
    "send of 33554432 uint8 to rank",
    "barrier",
    "byte broadcast from rank",
    "batch broadcast from rank",
    "making a group",
};

static rankfit_status make_call(size_t which, rankfit_group *group, char *buffer,
                                rankfit_batch *batch)
{
    const rankfit_dtype dtype = RANKFIT_FLOAT32;
    int last = rankfit_group_size(group) - 1;
    char *output = buffer + BYTES / 2;
    rankfit_group *made;
    void *data;
    size_t size;

    switch (which) {
    case 0:
        return rankfit_all_reduce(group, buffer, output, 1000, dtype, RANKFIT_SUM, NULL, NULL);
    case 1:
        return rankfit_reduce_scatter(group, buffer, output, 100000, dtype, RANKFIT_MAX, NULL,
                                      NULL);
    case 2:
        return rankfit_all_gather(group, buffer, output, 10, dtype, NULL, NULL);
    case 3:
        return rankfit_broadcast(group, output, 1000, dtype, last, NULL, NULL);
    case 4:
        return rankfit_receive(group, output, 1000, dtype, last, NULL, NULL);
    case 5:
        return rankfit_send(group, buffer, BYTES, RANKFIT_UINT8, last, NULL, NULL);
    case 6:
        return rankfit_barrier(group, NULL, NULL);
    case 7:
        return rankfit_broadcast_bytes(group, &data, &size, last);
    case 8:
        return rankfit_broadcast_batch(group, NULL, 0, dtype, last, NULL, batch);
    default:
        return rankfit_subgroup(group, &last, 1, NULL, &made);
    }
}

/* A backend may notice the loss itself, or that another survivor has given up first. */
static void check_loss_reported(rankfit_status status, rankfit_group *group, const char *call)
{
    char label[64];

    snprintf(label, sizeof(label), "on group '%s' (world ranks 0-%d)", rankfit_group_name(group),
             rankfit_group_size(group) - 1);
    CHECK(status == RANKFIT_ERROR_TIMEOUT || status == RANKFIT_ERROR_BACKEND);
    SAYS(call);
    SAYS(label);
    CHECK(rankfit_group_failed(group));
    FAILS(rankfit_barrier(group, NULL, NULL), RANKFIT_ERROR_GROUP_FAILED, "failed earlier");
}

/* MPI cannot withdraw what has failed, so there the buffer stays. */
static void every_call_fails(rankfit_group *control, int signal)
{
    static char *buffer;
    rankfit_group *world = join_world(0);
    rankfit_group *groups[COUNT_OF(CALLS)];
    rankfit_batch *batch;
    struct loss loss;
    double start;

    buffer = backend_buffer(control, NULL, BYTES);
    OK(rankfit_batch_create(&batch));
    for (size_t i = 0; i < COUNT_OF(CALLS); i++)
        groups[i] = copy_of(world, "doomed");
    loss = lose_last_rank(control, signal);
    start = seconds_now();
    for (size_t i = 0; i < COUNT_OF(CALLS); i++) {
        set_context("%s", CALLS[i]);
        OK(rankfit_group_set_timeout(groups[i], SHORT_TIMEOUT));
        check_loss_reported(make_call(i, groups[i], buffer, batch), groups[i], CALLS[i]);
    }
    CHECK(!rankfit_group_failed(world));
    rankfit_batch_destroy(batch);
    rankfit_group_destroy(groups[0]);
    rankfit_finalize(world);
    CHECK(seconds_now() - start < PROMPT_SECONDS);
    if (on_gpu(control))
        rankfit_buffer_free(control, buffer);
    end_loss(loss);
}

static void killed_rank(rankfit_group *world)
{
    every_call_fails(world, SIGKILL);
}

static void stopped_rank(rankfit_group *world)
{
    every_call_fails(world, SIGSTOP);
}

/* Two groups wait for the same rank. Their work fails while nobody waits for it, all of it. */
static void pending_work_fails(rankfit_group *world)
{
    rankfit_group *groups[] = {copy_of(world, "first"), copy_of(world, "second")};
    char *bytes = backend_buffer(world, "ab", 2);
    rankfit_work *works[2][2];
    struct loss loss;
    double start;

    for (int g = 0; g < 2; g++)
        OK(rankfit_barrier(groups[g], NULL, NULL));
    loss = lose_last_rank(world, SIGSTOP);
    for (int g = 0; g < 2; g++)
        for (int i = 0; i < 2; i++)
            OK(rankfit_barrier(groups[g], NULL, &works[g][i]));
    /* No survivor may give up before all have started. The work above holds up collectives. */
    if (on_gpu(world)) {
        rankfit_stream stream = stream_create(world);
        int rank = rankfit_group_rank(loss.survivors), size = rankfit_group_size(loss.survivors);

        for (int shift = 1; shift < size; shift++)
            OK(rankfit_send_receive(loss.survivors, bytes, 1, (rank + shift) % size, bytes + 1, 1,
                                    (rank + size - shift) % size, RANKFIT_UINT8, stream, NULL));
        stream_destroy(stream);
    }
    start = seconds_now();
    for (int g = 0; g < 2; g++)
        OK(rankfit_group_set_timeout(groups[g], SHORT_TIMEOUT));
    while (!rankfit_group_failed(groups[0]) || !rankfit_group_failed(groups[1])) {
        CHECK(seconds_now() - start < PROMPT_SECONDS);
        sleep_seconds(0.01);
    }
    for (int g = 0; g < 2; g++) {
        check_loss_reported(rankfit_wait(works[g][0]), groups[g], "barrier");
        rankfit_group_destroy(groups[g]);
        FAILS(rankfit_wait(works[g][1]), RANKFIT_ERROR_GROUP_FAILED, "barrier on group");
    }
    rankfit_buffer_free(world, bytes);
    end_loss(loss);
}

/* Nothing has failed yet, so teardown itself meets the loss. It waits once, not for each group. */
static void teardown_without_a_peer(rankfit_group *control)
{
    rankfit_group *world = join_world(0);
    rankfit_group *newest;
    struct loss loss;
    double start;

    copy_of(world, "patient");
    newest = copy_of(world, "newest");
    loss = lose_last_rank(control, SIGSTOP);
    OK(rankfit_group_set_timeout(newest, SHORT_TIMEOUT));
    start = seconds_now();
    rankfit_finalize(world);
    CHECK(seconds_now() - start < PROMPT_SECONDS);
    end_loss(loss);
}

const struct test_case PEER_CASES[] = {
    {"killed-rank", killed_rank},
    {"stopped-rank", stopped_rank},
    {"pending-work-fails", pending_work_fails},
    {"teardown-without-a-peer", teardown_without_a_peer},
    {0},
};
