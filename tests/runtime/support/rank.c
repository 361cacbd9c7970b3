#include "rank.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

/* It only keeps a broken test from hanging. */
#define PATIENCE_SECONDS 120

static int own_rank = -1;
static uint32_t world_flags;
static const char *case_name = "start";
static _Thread_local char context[256];

void set_context(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(context, sizeof(context), format, arguments);
    va_end(arguments);
}

void check_failed(const char *file, int line, const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    fprintf(stderr, "FAILED on rank %d in %s [%s]\n  %s:%d: %s\n  latest error: %s\n", own_rank,
            case_name, context, file, line, text, rankfit_last_error());
    _exit(EXIT_FAILURE);
}

void check_equal(const char *file, int line, const char *what, long long got, long long expected)
{
    if (got != expected)
        check_failed(file, line, "%s is %lld, not %lld", what, got, expected);
}

void check_says(const char *file, int line, const char *text)
{
    if (!strstr(rankfit_last_error(), text))
        check_failed(file, line, "the error lacks \"%s\"", text);
}

void *host_buffer(size_t bytes)
{
    void *buffer = calloc(bytes + 1, 1);

    CHECK(buffer);
    return buffer;
}

void *backend_buffer(rankfit_group *group, const void *data, size_t bytes)
{
    void *buffer;

    OK(rankfit_buffer_alloc(group, bytes, &buffer));
    if (data)
        OK(rankfit_buffer_copy(group, buffer, data, bytes, NULL));
    return buffer;
}

bool holds(rankfit_group *group, const void *buffer, const void *expected, size_t bytes)
{
    void *copy = host_buffer(bytes);
    bool same;

    OK(rankfit_buffer_copy(group, copy, buffer, bytes, NULL));
    same = bytes == 0 || memcmp(copy, expected, bytes) == 0;
    free(copy);
    return same;
}

bool on_gpu(const rankfit_group *group)
{
    return rankfit_group_device(group) >= 0;
}

struct rankfit_stats stats_of(const rankfit_group *group)
{
    struct rankfit_stats stats = {.size = sizeof(stats)};

    OK(rankfit_group_stats(group, &stats));
    return stats;
}

rankfit_group *copy_of(rankfit_group *parent, const char *name)
{
    int size = rankfit_group_size(parent);
    int *ranks = host_buffer(size * sizeof(*ranks));
    rankfit_group *group;

    for (int i = 0; i < size; i++)
        ranks[i] = i;
    OK(rankfit_subgroup(parent, ranks, size, name, &group));
    free(ranks);
    return group;
}

void check_group_works(rankfit_group *group)
{
    int32_t mine = rankfit_group_rank(group) + 1;
    int32_t sum = rankfit_group_size(group) * (rankfit_group_size(group) + 1) / 2;
    void *buffer = backend_buffer(group, &mine, sizeof(mine));

    OK(rankfit_all_reduce(group, buffer, buffer, 1, RANKFIT_INT32, RANKFIT_SUM, NULL, NULL));
    CHECK(holds(group, buffer, &sum, sizeof(sum)));
    rankfit_buffer_free(group, buffer);
}

rankfit_stream stream_create(const rankfit_group *group)
{
#ifdef HAVE_CUDA
    cudaStream_t stream = NULL;

    if (on_gpu(group))
        EQUAL(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
    return stream;
#else
    CHECK(!on_gpu(group));
    return NULL;
#endif
}

void stream_destroy(rankfit_stream stream)
{
#ifdef HAVE_CUDA
    if (stream)
        EQUAL(cudaStreamDestroy(stream), cudaSuccess);
#else
    CHECK(!stream);
#endif
}

void inject_fault(const char *fault)
{
    void (*set_fault)(const char *) = dlsym(RTLD_DEFAULT, "standin_set_fault");

    if (!set_fault)
        FAIL("this case needs the stand-in on LD_LIBRARY_PATH");
    set_fault(fault);
}

double seconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void sleep_seconds(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

rankfit_group *join_world(uint32_t flags)
{
    struct rankfit_options options = RANKFIT_OPTIONS_INIT;
    rankfit_group *world;

    options.timeout_seconds = PATIENCE_SECONDS;
    options.flags = world_flags | flags;
    OK(rankfit_init(&options, &world));
    own_rank = rankfit_group_rank(world);
    return world;
}

bool takes_shortcuts(void)
{
    return !(world_flags & RANKFIT_NO_SHORTCUTS);
}

bool checks_calls(void)
{
    return getenv("RANKFIT_CHECK") != NULL;
}

/* The library may leave a slow release to a thread, so this gives it time. */
static void check_standin_is_empty(void)
{
    int (*live_objects)(void) = dlsym(RTLD_DEFAULT, "standin_live_objects");
    double deadline = seconds_now() + 20;

    while (live_objects && live_objects() != 0) {
        if (seconds_now() > deadline)
            FAIL("%d allocations, streams, events or communicators are left", live_objects());
        sleep_seconds(0.01);
    }
}

static bool is_named(const char *name, int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], name) == 0)
            return true;
    return argc == 1;
}

/* Returns the world's size. */
static int run_on_new_world(const struct test_case *const *lists, int argc, char **argv)
{
    rankfit_group *world = join_world(0);
    int size = rankfit_group_size(world);
    int ran = 0;

    for (; *lists; lists++) {
        for (const struct test_case *test = *lists; test->name; test++) {
            double start = seconds_now();

            if (!is_named(test->name, argc, argv))
                continue;
            case_name = test->name;
            context[0] = '\0';
            test->run(world);
            ran++;
            if (own_rank == 0)
                printf("ok  %-28s %d on %s%s, %.2f s\n", test->name, size,
                       rankfit_group_backend(world), takes_shortcuts() ? "" : " without shortcuts",
                       seconds_now() - start);
        }
    }
    case_name = "end";
    if (ran < argc - 1)
        FAIL("an argument names no case");
    rankfit_finalize(world);
    check_standin_is_empty();
    return size;
}

int run_cases(const struct test_case *const *lists, int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (run_on_new_world(lists, argc, argv) == 1) {
        world_flags = RANKFIT_NO_SHORTCUTS;
        run_on_new_world(lists, argc, argv);
    }
    return EXIT_SUCCESS;
}
