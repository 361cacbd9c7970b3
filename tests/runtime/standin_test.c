/* The stand-in is as strict as it says. Each case runs in new processes, one for each rank. */
#include <errno.h>
#include <nccl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "standin/standin.h"
#include "support/rank.h"

static ncclUniqueId id;
static int rank;
static int ranks;
static ncclComm_t comm;
static cudaStream_t stream;
static int32_t *words; /* 16 of them, on the device */

static ncclResult_t settle(ncclComm_t which)
{
    ncclResult_t state;

    do
        ncclCommGetAsyncError(which, &state);
    while (state == ncclInProgress);
    return state;
}

static void start_joining(int device)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;

    config.blocking = 0;
    cudaSetDevice(device);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMalloc((void **)&words, 16 * sizeof(*words));
    EQUAL(ncclCommInitRankConfig(&comm, ranks, id, rank, &config), ncclInProgress);
}

static void join(void)
{
    start_joining(rank);
    EQUAL(settle(comm), ncclSuccess);
}

static void sum(const void *input, void *output, size_t count)
{
    ncclAllReduce(input, output, count, ncclInt32, ncclSum, comm, stream);
}

static void finish(void)
{
    settle(comm);
    cudaStreamSynchronize(stream);
}

static void *destroy(void *unused)
{
    ncclCommDestroy(comm);
    return unused;
}

/* What each rank does, after join() unless the name begins with "early". */
#define CASE(name, ...)    \
    static void name(void) \
    {                      \
        __VA_ARGS__;       \
    }

/* clang-format off */
CASE(early_call, start_joining(0); sum(words, words, 1))
CASE(early_bad_id, id = (ncclUniqueId){0}; join())
CASE(early_bad_rank, rank = 1; join())
CASE(early_bare_config, ncclCommInitRankConfig(&comm, 1, id, 0, &(ncclConfig_t){0}))
CASE(early_same_gpu, start_joining(0); EQUAL(settle(comm), ncclInvalidUsage); sum(words, words, 1))
CASE(call_in_progress, sum(words, words, 1); sum(words, words, 1))
CASE(destroy_in_progress, ncclCommFinalize(comm); ncclCommDestroy(comm))
CASE(copy_in_progress, sum(words, words, 1);
     cudaMemcpyAsync(words, words + 1, 4, cudaMemcpyDefault, stream))
CASE(sync_in_progress, sum(words, words, 1); cudaStreamSynchronize(stream))
CASE(call_after_finalize, ncclCommFinalize(comm); settle(comm); sum(words, words, 1))
CASE(poll_after_abort, ncclCommAbort(comm); settle(comm))
CASE(destroy_twice, ncclCommDestroy(comm); ncclCommDestroy(comm))
CASE(host_buffer_given, int32_t word = 0; sum(&word, &word, 1))
CASE(freed_buffer, cudaFree(words); sum(words, words, 1))
CASE(free_twice, cudaFree(words); cudaFree(words))
CASE(past_the_end, sum(words, words, 17))
CASE(overlap, sum(words, words + 1, 2))
CASE(unaligned, sum((char *)words + 1, (char *)words + 1, 1))
CASE(buffer_elsewhere, cudaSetDevice(1); cudaMalloc((void **)&words, 4); sum(words, words, 1))
CASE(stream_elsewhere, cudaSetDevice(1); stream = NULL; sum(words, words, 1))
CASE(event_elsewhere, cudaEvent_t event; cudaSetDevice(1); cudaEventCreateWithFlags(&event, 0);
     cudaEventRecord(event, stream))
CASE(stream_gone, cudaStreamDestroy(stream); sum(words, words, 1))
CASE(per_thread_stream, stream = cudaStreamPerThread; sum(words, words, 1))
CASE(bad_root, ncclBroadcast(words, words, 1, ncclInt32, 1, comm, stream))
CASE(lone_self_send, ncclSend(words, 1, ncclInt32, 0, comm, stream))
CASE(stray_group_end, ncclGroupEnd())
CASE(split_with_work, sum(words, words, 1); settle(comm);
     ncclCommSplit(comm, 0, 0, &(ncclComm_t){0}, NULL))
CASE(use_after_fork, int status; if (fork() == 0) cudaFree(words); wait(&status);
     _exit(WEXITSTATUS(status)))
CASE(other_count, sum(words, words, 1 + rank); finish())
CASE(other_type, ncclAllGather(words, words + 8, 1, rank ? ncclInt32 : ncclFloat32, comm, stream);
     finish())
CASE(other_reduction, ncclAllReduce(words, words, 1, ncclInt32, rank ? ncclSum : ncclMax, comm,
     stream); finish())
CASE(other_root, ncclBroadcast(words, words, 1, ncclInt32, rank, comm, stream); finish())
CASE(other_operation, if (rank) sum(words, words, 1);
     else ncclRecv(words, 1, ncclInt32, 1, comm, stream); finish())
CASE(both_send, ncclSend(words, 1, ncclInt32, !rank, comm, stream); finish())
CASE(call_after_error, if (rank) ncclCommAbort(comm); if (rank) return; sum(words, words, 1);
     while (settle(comm) != ncclRemoteError) cudaStreamQuery(stream); sum(words, words, 1))
CASE(two_threads, pthread_t thread; if (rank) return; pthread_create(&thread, NULL, destroy, NULL);
     for (;;) settle(comm))
/* clang-format on */

static void other_order(void)
{
    ncclComm_t comms[2] = {comm};
    cudaStream_t streams[2] = {stream};

    ncclCommSplit(comm, 0, 0, &comms[1], NULL);
    settle(comm);
    cudaStreamCreateWithFlags(&streams[1], cudaStreamNonBlocking);
    for (int i = 0; i < 2; i++) {
        comm = comms[i ^ rank];
        stream = streams[i ^ rank];
        sum(words + (i ^ rank), words + (i ^ rank), 1);
        settle(comm);
    }
    finish();
}

static void work_is_deferred(void)
{
    int32_t *pinned;

    cudaMallocHost((void **)&pinned, 2 * sizeof(*pinned));
    pinned[0] = 42;
    pinned[1] = 0;
    sum(&pinned[0], &pinned[1], 1);
    settle(comm);
    sleep_seconds(0.05);
    cudaStreamSynchronize(NULL);
    EQUAL(pinned[1], 0);
    cudaStreamSynchronize(stream);
    EQUAL(pinned[1], 42);
    _exit(0);
}

static void host_cannot_read(void)
{
    int ends[2];

    EQUAL(pipe(ends), 0);
    CHECK(write(ends[1], words, 1) < 0 && errno == EFAULT);
    _exit(0);
}

#define ROW(function, ranks, breach)       \
    {                                      \
#function, function, ranks, breach \
    }

static const struct standin_case {
    const char *name;
    void (*run)(void);
    int ranks;
    const char *breach; /* NULL: it ends well */
} CASES[] = {
    ROW(work_is_deferred, 1, NULL),
    ROW(host_cannot_read, 1, NULL),
    ROW(early_call, 1, "an operation while the communicator's state is ncclInProgress"),
    ROW(early_bad_id, 1, "not from ncclGetUniqueId"),
    ROW(early_bad_rank, 1, "no rank 1 of 1"),
    ROW(early_bare_config, 1, "NCCL_CONFIG_INITIALIZER"),
    ROW(early_same_gpu, 2, "can only be aborted"),
    ROW(call_in_progress, 1, "an operation while the communicator's state is ncclInProgress"),
    ROW(destroy_in_progress, 1, "ncclCommDestroy while"),
    ROW(copy_in_progress, 1, "still launching"),
    ROW(sync_in_progress, 1, "still launching"),
    ROW(call_after_finalize, 1, "finalized communicator"),
    ROW(poll_after_abort, 1, "destroyed or aborted"),
    ROW(destroy_twice, 1, "destroyed or aborted"),
    ROW(host_buffer_given, 1, "not device memory"),
    ROW(freed_buffer, 1, "not device memory"),
    ROW(free_twice, 1, "not allocated"),
    ROW(past_the_end, 1, "run past an allocation"),
    ROW(overlap, 1, "overlap without being in place"),
    ROW(unaligned, 1, "not aligned"),
    ROW(buffer_elsewhere, 1, "a buffer is on GPU 1"),
    ROW(stream_elsewhere, 1, "a stream of GPU 1"),
    ROW(event_elsewhere, 1, "an event of GPU 1"),
    ROW(stream_gone, 1, "does not exist"),
    ROW(per_thread_stream, 1, "cudaStreamPerThread"),
    ROW(bad_root, 1, "no rank 1 of 1"),
    ROW(lone_self_send, 1, "no matching receive"),
    ROW(stray_group_end, 1, "no ncclGroupStart"),
    ROW(split_with_work, 1, "outstanding"),
    ROW(use_after_fork, 1, "forked child"),
    ROW(other_count, 2, "differs in the count"),
    ROW(other_type, 2, "differs in the type"),
    ROW(other_reduction, 2, "differs in the reduction"),
    ROW(other_root, 2, "differs in the root"),
    ROW(other_operation, 2, "differs in the operation"),
    ROW(both_send, 2, "differs in the count"),
    ROW(other_order, 2, "order of launches"),
    ROW(call_after_error, 2, "can only be aborted"),
    ROW(two_threads, 2, "two threads"),
};

/* A rank that meets no breach stays, as its peer may yet. */
_Noreturn static void be_rank(const struct standin_case *test, int errors)
{
    alarm(60);
    dup2(errors, STDERR_FILENO);
    if (strncmp(test->name, "early", strlen("early")) != 0)
        join();
    test->run();
    for (;;)
        pause();
}

static void run_case(const struct standin_case *test)
{
    char printed[2048] = "";
    pid_t children[2];
    pid_t first;
    int errors[2];
    int status;

    set_context("%s", test->name);
    EQUAL(pipe(errors), 0);
    EQUAL(ncclGetUniqueId(&id), ncclSuccess);
    ranks = test->ranks;
    for (rank = 0; rank < ranks; rank++) {
        children[rank] = fork();
        CHECK(children[rank] >= 0);
        if (children[rank] == 0)
            be_rank(test, errors[1]);
    }
    close(errors[1]);
    first = wait(&status);
    for (rank = 0; rank < ranks; rank++)
        if (children[rank] != first && kill(children[rank], SIGKILL) == 0)
            wait(NULL);
    CHECK(read(errors[0], printed, sizeof(printed) - 1) >= 0);
    close(errors[0]);
    if (!WIFEXITED(status) || WEXITSTATUS(status) != (test->breach ? STANDIN_BREACH_STATUS : 0) ||
        (test->breach && !strstr(printed, test->breach)))
        FAIL("status %#x, and it printed: %s", status, printed);
}

int main(void)
{
    inject_fault(NULL);
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        run_case(&CASES[i]);
    printf("ok  %zu cases\n", COUNT_OF(CASES));
    return 0;
}
