/* This is the processor for host memory. It runs each operation on the calling thread, with the
 * fastest path that the CPU has. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "error.h"
#include "paths.h"
#include "processor.h"

static const struct cpu_path *path;
static char wanted_path[64];

static void choose_path(void)
{
    const char *wanted = getenv("RANKFIT_FLOAT8_CPU");

    snprintf(wanted_path, sizeof(wanted_path), "%s", wanted ? wanted : "");
    path = find_cpu_path(*wanted_path ? wanted_path : NULL);
}

static rankfit_status open_host(const struct queue *queue)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, choose_path);
    if (path)
        return RANKFIT_OK;
    return fail(queue->failure, RANKFIT_ERROR_SETUP,
                "RANKFIT_FLOAT8_CPU is '%s', which this CPU cannot run; unset it to get %s, or "
                "set it to portable",
                wanted_path, find_cpu_path(NULL)->name);
}

const char *rankfit_float8_cpu_path(void)
{
    return open_host(&(struct queue){.failure = thread_failure()}) ? NULL : path->name;
}

static rankfit_status wait_on_host(const struct queue *queue)
{
    (void)queue;
    return RANKFIT_OK;
}

/* From the last piece to the first, so that a cast which follows begins on values in the cache. */
static amax_bits measure_backwards(const struct encode_args *args)
{
    const size_t piece_count = 1 << 17;
    struct encode_args piece = *args;
    amax_bits amax = 0;

    for (size_t end = args->count; end > 0; end -= piece.count) {
        piece.count = (end - 1) % piece_count + 1;
        piece.values = (const char *)args->values + (end - piece.count) * value_bytes(args->dtype);
        amax = larger_bits(amax, path->encode(&piece));
    }
    return amax;
}

static rankfit_status encode_on_host(const struct queue *queue, const struct encode_args *args,
                                     size_t count)
{
    amax_bits amax, before;

    (void)queue;
    (void)count;
    if (args->count == 0 || is_skipped(args))
        return RANKFIT_OK;
    amax = args->codes ? path->encode(args) : measure_backwards(args);
    if (!args->amax)
        return RANKFIT_OK;
    /* As bytes, since it may be the caller's float. */
    memcpy(&before, args->amax, sizeof(before));
    if (amax > before)
        memcpy(args->amax, &amax, sizeof(amax));
    return RANKFIT_OK;
}

static rankfit_status decode_on_host(const struct queue *queue, const struct decode_args *args,
                                     size_t count)
{
    (void)queue;
    (void)count;
    if (args->count > 0)
        path->decode(args);
    return RANKFIT_OK;
}

static rankfit_status scale_on_host(const struct queue *queue, const struct scale_args *args,
                                    size_t count)
{
    (void)queue;
    (void)count;
    write_scale(args);
    return RANKFIT_OK;
}

static rankfit_status sync_on_host(const struct queue *queue, const struct sync_args *args)
{
    (void)queue;
    for (size_t i = 0; i < args->count; i++)
        run_sync_action(args->action, args->trackers[i], args->offers, i);
    return RANKFIT_OK;
}

const struct processor HOST_PROCESSOR = {
    .version = RANKFIT_VERSION,
    /* So a tensor is cast while its measuring has left it in the cache. */
    .most_tensors = 1,
    .open = open_host,
    .wait = wait_on_host,
    .encode = encode_on_host,
    .decode = decode_on_host,
    .scale = scale_on_host,
    .sync = sync_on_host,
};
