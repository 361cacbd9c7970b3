/* What the test programs share. Each runs as every rank of a world, and ends at its first failure.
 */
#ifndef RANKFIT_TESTS_RANK_H
#define RANKFIT_TESTS_RANK_H

#include <rankfit.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct test_case {
    const char *name; /* NULL ends a list */
    void (*run)(rankfit_group *world);
};

/* A program's main(): runs the cases that the arguments name, or all, on one world. `lists` ends
 * with NULL. A world of one runs them twice, the second time through the backend. */
int run_cases(const struct test_case *const *lists, int argc, char **argv);

/* A further world of the same ranks. */
rankfit_group *join_world(uint32_t flags);

/* Whether a group of one stays out of the backend, and whether calls are checked, in this run. */
bool takes_shortcuts(void);
bool checks_calls(void);

/* Says what is being tried, for the message of a failure. */
void set_context(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void check_failed(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define FAIL(...) check_failed(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("not true: %s", #condition))

void check_equal(const char *file, int line, const char *what, long long got, long long expected);
#define EQUAL(got, expected) \
    check_equal(__FILE__, __LINE__, #got, (long long)(got), (long long)(expected))
#define OK(call) EQUAL(call, RANKFIT_OK)

/* The thread's latest error holds `text`. */
void check_says(const char *file, int line, const char *text);
#define SAYS(text) check_says(__FILE__, __LINE__, text)
#define FAILS(call, status, text) (EQUAL(call, status), SAYS(text))

/* Zeroed host memory, for free(). */
void *host_buffer(size_t bytes);

/* A buffer in the backend's memory with a copy of `data`, if that is not NULL. */
void *backend_buffer(rankfit_group *group, const void *data, size_t bytes);

/* Compares the backend's memory with the host's. */
bool holds(rankfit_group *group, const void *buffer, const void *expected, size_t bytes);

bool on_gpu(const rankfit_group *group);
struct rankfit_stats stats_of(const rankfit_group *group);

/* A new group of all ranks of `parent`, in their order. */
rankfit_group *copy_of(rankfit_group *parent, const char *name);

/* The ranks' sum of rank + 1 is right. */
void check_group_works(rankfit_group *group);

/* A stream that is not ordered with the default one; NULL on the host. */
rankfit_stream stream_create(const rankfit_group *group);
void stream_destroy(rankfit_stream stream);

/* See standin.h. It fails the test on real GPUs. */
void inject_fault(const char *fault);

double seconds_now(void);
void sleep_seconds(double seconds);

#endif
