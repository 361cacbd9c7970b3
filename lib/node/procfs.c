#include "lib/node/procfs.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/base/read_file.h"

/* Of /proc/PID/stat, as proc(5) numbers them. */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT,
    FIELD_USER_TIME = 14,
    FIELD_SYSTEM_TIME,
    FIELD_CHILDREN_USER_TIME,
    FIELD_CHILDREN_SYSTEM_TIME,
    FIELD_THREADS = 20,
    FIELD_START = 22,
    FIELD_RESIDENT = 24,
    FIELD_WAIT_STATUS = 52
};

size_t rf_proc_read(pid_t pid, pid_t thread, const char *name, char *text, size_t size)
{
    char path[64];

    if (thread)
        snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", (int)pid, (int)thread, name);
    else
        snprintf(path, sizeof(path), "/proc/%d/%s", (int)pid, name);
    return rf_read_start(path, RF_ANY_FILE, text, size);
}

size_t rf_proc_threads(pid_t pid, pid_t *threads, size_t most)
{
    const struct dirent *entry;
    size_t count = 0;
    char path[32];
    uint32_t id;
    DIR *folder;

    snprintf(path, sizeof(path), "/proc/%d/task", (int)pid);
    folder = opendir(path);
    while (folder && count < most && (entry = readdir(folder)))
        if (rf_span_to_count(rf_span_of(entry->d_name), INT32_MAX, &id))
            threads[count++] = (pid_t)id;
    if (folder)
        closedir(folder);
    return count;
}

bool rf_proc_status(pid_t pid, struct rf_process_status *status)
{
    double fields[FIELD_WAIT_STATUS + 1], tick = 1.0 / (double)sysconf(_SC_CLK_TCK);
    char text[1024], *name, *rest;

    rf_proc_read(pid, 0, "stat", text, sizeof(text));
    name = strchr(text, '(');
    rest = strrchr(text, ')'); /* the name may hold spaces and brackets */
    if (!name || !rest || strlen(rest) < sizeof(") S"))
        return false;
    snprintf(status->name, sizeof(status->name), "%.*s", (int)(rest - name - 1), name + 1);
    status->state = rest[strlen(") ")];
    rest += strlen(") S");
    for (int field = FIELD_STATE + 1; field <= FIELD_WAIT_STATUS; field++)
        fields[field] = (double)strtoll(rest, &rest, 10);
    status->parent = (pid_t)fmin(fmax(fields[FIELD_PARENT], 0), INT32_MAX);
    status->wait_status = (int)fmin(fmax(fields[FIELD_WAIT_STATUS], 0), UINT16_MAX);
    status->start = fields[FIELD_START] * tick;
    status->cpu = (fields[FIELD_USER_TIME] + fields[FIELD_SYSTEM_TIME]) * tick;
    status->children_cpu =
        (fields[FIELD_CHILDREN_USER_TIME] + fields[FIELD_CHILDREN_SYSTEM_TIME]) * tick;
    status->resident_bytes = fields[FIELD_RESIDENT] * (double)sysconf(_SC_PAGESIZE);
    status->thread_count = (uint32_t)fields[FIELD_THREADS];
    return true;
}

bool rf_proc_schedule(pid_t pid, pid_t thread, double *running, double *waiting)
{
    char text[96], *rest;

    if (!rf_proc_read(pid, thread, "schedstat", text, sizeof(text)))
        return false;
    *running = (double)strtoull(text, &rest, 10) / 1e9;
    *waiting = (double)strtoull(rest, NULL, 10) / 1e9;
    return true;
}

static double number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);

    return found ? (double)strtoull(found + strlen(label), NULL, 10) : NAN;
}

/* The first misses mapped files, and the second whatever is cached or comes over the network. */
double rf_proc_bytes_read(pid_t pid, pid_t thread)
{
    char text[320];
    double asked, fetched;

    rf_proc_read(pid, thread, "io", text, sizeof(text));
    asked = number_after(text, "rchar:");
    fetched = number_after(text, "\nread_bytes:");
    return fetched > asked ? fetched : asked;
}

/* A process's count of bytes is that of its threads and its reaped children together. */
void rf_proc_reaped_use(double *cpu, double *bytes_read)
{
    pid_t self = getpid(), threads[256];
    struct rusage children = {0};

    getrusage(RUSAGE_CHILDREN, &children);
    *cpu = (double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
           (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1e6;
    *bytes_read = rf_proc_bytes_read(self, 0);
    for (size_t i = rf_proc_threads(self, threads, RF_COUNT_OF(threads)); i-- > 0;)
        *bytes_read -= rf_proc_bytes_read(self, threads[i]);
}

double rf_proc_proportional_bytes(pid_t pid)
{
    char text[512];

    rf_proc_read(pid, 0, "smaps_rollup", text, sizeof(text));
    return number_after(text, "\nPss:") * 1024;
}
