#include "records.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "launch.h"
#include "line_file.h"

enum {
    STAT_BYTES = 1024,
    STAT_NAME_FIELD = 2,
    STAT_START_FIELD = 22
};

static struct line_file file;
static nanoseconds process_start; /* on CLOCK_BOOTTIME */

static nanoseconds read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* `now` if /proc does not say. */
static nanoseconds read_process_start(nanoseconds now)
{
    char text[STAT_BYTES] = "";
    FILE *stat = fopen("/proc/self/stat", "re");
    const char *field;
    nanoseconds start;

    if (!stat)
        return now;
    text[fread(text, 1, sizeof(text) - 1, stat)] = '\0';
    fclose(stat);
    field = strrchr(text, ')'); /* the name may hold spaces and brackets */
    for (int i = STAT_NAME_FIELD; field && i < STAT_START_FIELD; i++)
        field = strchr(field + 1, ' ');
    start = field ? strtoll(field, NULL, 10) * (SECOND / sysconf(_SC_CLK_TCK)) : 0;
    return start > 0 && start < now ? start : now;
}

static void add_seconds(const char *key, nanoseconds duration)
{
    line_file_number(&file, key, duration == NOT_MEASURED ? NOT_MEASURED : duration / MICROSECOND,
                     6);
}

/* Puts errno back to `error`. A thread that was cancelled in here would keep the account's lock for
 * good. */
static bool flush(bool keeps, int error)
{
    bool written;
    int state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    written = keeps ? line_file_flush(&file) : line_file_flush_tail(&file);
    pthread_setcancelstate(state, &state);
    errno = error;
    return written;
}

bool records_start(void)
{
    const char *folder = getenv("RANKFIT_RECORDS");
    nanoseconds time = read_clock(CLOCK_REALTIME), now = read_clock(CLOCK_BOOTTIME);
    int error = errno, rank, size;

    if (!folder || !line_file_place(&file, folder, "progress")) {
        errno = error;
        return false;
    }
    launch_rank_and_size(&rank, &size);
    process_start = read_process_start(now);
    line_file_begin(&file, "progress");
    line_file_number(&file, "rank", rank, 0);
    line_file_number(&file, "world_size", size, 0);
    line_file_number(&file, "pid", getpid(), 0);
    add_seconds("process_start", time - (now - process_start));
    flush(true, error);
    return true;
}

void records_first_batch(void)
{
    int error = errno;

    line_file_begin(&file, "first_batch");
    add_seconds("seconds", read_clock(CLOCK_BOOTTIME) - process_start);
    flush(true, error);
}

/* The first two lines wait until they can be written, as no later one makes sense without them. An
 * interval does not wait: the caller makes it part of the next. */
bool records_interval(const struct interval *interval, nanoseconds end, bool is_kept)
{
    nanoseconds collectives = interval->collectives == NOT_MEASURED ? 0 : interval->collectives;
    int error = errno;
    bool written;

    if (!flush(true, error))
        return false;
    line_file_begin_earlier(&file, "interval", (clock_now() - end) / MICROSECOND);
    line_file_number(&file, "epoch", (int64_t)interval->first_epoch, 0);
    if (interval->last_epoch > interval->first_epoch)
        line_file_number(&file, "epochs",
                         (int64_t)(interval->last_epoch - interval->first_epoch + 1), 0);
    /* The length is rounded up and its parts down, so they fit into it as doubles too. */
    add_seconds("seconds", interval->data + interval->compute + collectives + MICROSECOND);
    add_seconds("data", interval->data);
    add_seconds("compute", interval->compute);
    add_seconds("collectives", interval->collectives);
    line_file_number(&file, "samples", interval->samples, 0);
    line_file_number(&file, "steps", (int64_t)interval->steps, 0);
    written = flush(is_kept, error);
    line_file_drop(&file);
    return written;
}
