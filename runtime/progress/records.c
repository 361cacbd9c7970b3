#include "records.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../core/launch.h"
#include "line_file.h"

enum {
    LINE_BYTES = 320,
    NUMBER_BYTES = 32,
    STAT_BYTES = 1024,
    STAT_NAME_FIELD = 2,
    STAT_START_FIELD = 22
};

static struct line_file file;
static nanoseconds process_start; /* on CLOCK_BOOTTIME */
/* These wait here until they are written, as no later line makes sense without them. */
static char heading[LINE_BYTES];
static char first_batch[LINE_BYTES];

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

/* From whole numbers, as "%f" follows the locale. */
static const char *as_seconds(nanoseconds duration, char text[NUMBER_BYTES])
{
    if (duration == NOT_MEASURED)
        return "null";
    snprintf(text, NUMBER_BYTES, "%" PRId64 ".%06" PRId64, duration / SECOND,
             duration % SECOND / MICROSECOND);
    return text;
}

static const char *as_count(int64_t count, char text[NUMBER_BYTES])
{
    if (count == NOT_MEASURED)
        return "null";
    snprintf(text, NUMBER_BYTES, "%" PRId64, count);
    return text;
}

#define SECONDS(duration) as_seconds(duration, (char[NUMBER_BYTES]){0})
#define COUNT(count) as_count(count, (char[NUMBER_BYTES]){0})

/* A thread that was cancelled in here would keep the account's lock for good. */
static bool append(const char *line)
{
    bool written;
    int state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    written = line_file_append(&file, line);
    pthread_setcancelstate(state, &state);
    return written;
}

static bool write_once(char *line)
{
    if (*line && append(line))
        *line = '\0';
    return !*line;
}

static bool write_opening_lines(void)
{
    return write_once(heading) && write_once(first_batch);
}

static void make_heading(void)
{
    nanoseconds time = read_clock(CLOCK_REALTIME);
    nanoseconds now = read_clock(CLOCK_BOOTTIME);
    int rank, size;

    launch_place(&rank, &size);
    process_start = read_process_start(now);
    snprintf(heading, sizeof(heading),
             "{\"format\":1,\"type\":\"progress\",\"time\":%s,\"rank\":%d,\"world_size\":%d,"
             "\"pid\":%d,\"process_start\":%s}\n",
             SECONDS(time), rank, size, (int)getpid(), SECONDS(time - (now - process_start)));
}

bool records_start(void)
{
    const char *folder = getenv("RANKFIT_RECORDS");
    int error = errno;
    bool wanted = folder && line_file_place(&file, folder, "progress");

    if (wanted) {
        make_heading();
        write_opening_lines();
    }
    errno = error;
    return wanted;
}

void records_first_batch(void)
{
    snprintf(
        first_batch, sizeof(first_batch), "{\"type\":\"first_batch\",\"time\":%s,\"seconds\":%s}\n",
        SECONDS(read_clock(CLOCK_REALTIME)), SECONDS(read_clock(CLOCK_BOOTTIME) - process_start));
    write_opening_lines();
}

bool records_interval(const struct interval *interval)
{
    char line[LINE_BYTES];

    /* The length is rounded up and its parts down, so they fit into it as doubles too. */
    snprintf(line, sizeof(line),
             "{\"type\":\"interval\",\"time\":%s,\"epoch\":%" PRIu64 ",\"seconds\":%s,\"data\":%s,"
             "\"compute\":%s,\"collectives\":%s,\"samples\":%s,\"steps\":%" PRIu64 "}\n",
             SECONDS(read_clock(CLOCK_REALTIME)), interval->epoch,
             SECONDS(interval->length + MICROSECOND), SECONDS(interval->data),
             SECONDS(interval->compute), SECONDS(interval->collectives), COUNT(interval->samples),
             interval->steps);
    return write_opening_lines() && append(line);
}
