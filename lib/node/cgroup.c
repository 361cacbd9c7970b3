#include "lib/node/cgroup.h"

#include <ctype.h>
#include <glob.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/read_file.h"

#define NO_LIMIT 0x1p62 /* Version 1 writes a huge number where version 2 writes "max". */

/* The path after `mark`, which names the hierarchy. */
static struct rf_path path_in(const char *listing, const char *mark)
{
    const char *found = strstr(listing, mark);

    found = found ? found + strlen(mark) : "";
    return rf_path_of("%.*s", (int)strcspn(found, "\n"), found);
}

/* From Slurm 26.05 on, a job's folder is not named by its id. */
static bool is_of_job(const char *path, const char *step, uint32_t job_id)
{
    const char *slash = memrchr(path, '/', (size_t)(step - path));
    struct rf_span name = {slash, slash ? (size_t)(step - slash) : 0};
    uint32_t id;

    return job_id && slash && memmem(path, (size_t)(step - path), "slurm", strlen("slurm")) &&
           (!rf_span_skip(&name, "/job_") ||
            (rf_span_to_count(name, UINT32_MAX, &id) && id == job_id));
}

void rf_cgroup_find(struct rf_cgroup *cgroup, const char *listing, const char *root,
                    uint32_t job_id)
{
    bool is_v1 = strstr(listing, ":memory:") != NULL;
    struct rf_path path = path_in(listing, is_v1 ? ":memory:" : "0::");
    struct rf_path mount = rf_path_of("%s%s", root, is_v1 ? "/memory" : "");
    const char *step = strstr(path.text, "/step_"), *task = step ? strstr(step, "/task_") : NULL;
    int job_length;

    *cgroup = (struct rf_cgroup){.is_v1 = is_v1};
    if (!step || !is_of_job(path.text, step, job_id))
        return;
    job_length = (int)(step - path.text);
    cgroup->job = rf_path_of("%s%.*s", mount.text, job_length, path.text);
    /* In version 2 a step's limits are those of its folder "user", which has the tasks. */
    cgroup->step = rf_path_of("%s%.*s%s", mount.text, job_length + 1 + (int)strcspn(step + 1, "/"),
                              path.text, is_v1 ? "" : "/user");
    if (task && isdigit((unsigned char)task[strlen("/task_")]))
        cgroup->task = rf_path_of("%s%s", mount.text, path.text);
}

/* Of the line that begins with `key`, which is empty for a file of one number. */
static double number_in(const char *text, const char *key)
{
    struct rf_span rest = rf_span_of(text), line;

    while (rf_span_next(&rest, "\n", &line))
        if (rf_span_skip(&line, key) && isdigit((unsigned char)line.at[0]))
            return (double)strtoull(line.at, NULL, 10);
    return NAN;
}

static void read_file(const char *folder, const char *name, char *text, size_t size)
{
    text[0] = '\0';
    if (folder[0])
        rf_read_start(rf_path_of("%s/%s", folder, name).text, RF_ANY_FILE, text, size);
}

static double read_number(const char *folder, const char *name, const char *key)
{
    char text[256];

    read_file(folder, name, text, sizeof(text));
    return number_in(text, key);
}

/* The kernel keeps the pages of /dev/shm on its lists of anonymous memory, and not of files. */
static double cache_of(const struct rf_cgroup *cgroup, const char *folder)
{
    char text[4096];

    read_file(folder, "memory.stat", text, sizeof(text));
    if (cgroup->is_v1)
        return number_in(text, "total_active_file ") + number_in(text, "total_inactive_file ") +
               fmax(read_number(folder, "memory.kmem.usage_in_bytes", ""), 0);
    return number_in(text, "active_file ") + number_in(text, "inactive_file ") +
           fmax(number_in(text, "slab_reclaimable "), 0);
}

struct rf_cgroup_memory rf_cgroup_memory(const struct rf_cgroup *cgroup, const char *folder)
{
    double all =
        read_number(folder, cgroup->is_v1 ? "memory.usage_in_bytes" : "memory.current", "");
    double peak =
        read_number(folder, cgroup->is_v1 ? "memory.max_usage_in_bytes" : "memory.peak", "");
    double cache = cache_of(cgroup, folder);

    return (struct rf_cgroup_memory){all < cache ? 0 : all - cache, cache, peak};
}

double rf_cgroup_memory_limit(const struct rf_cgroup *cgroup, const char *folder)
{
    double limit = read_number(folder, cgroup->is_v1 ? "memory.limit_in_bytes" : "memory.max", "");

    return limit < NO_LIMIT ? limit : NAN;
}

double rf_node_oom_kills(void)
{
    char text[16384];

    read_file("/proc", "vmstat", text, sizeof(text));
    return number_in(text, "oom_kill ");
}

/* Version 1 counts a kill only in the victim's own cgroup. */
double rf_cgroup_oom_kills(const struct rf_cgroup *cgroup, const char *folder)
{
    double kills =
        read_number(folder, cgroup->is_v1 ? "memory.oom_control" : "memory.events", "oom_kill ");
    glob_t below = {0};

    if (cgroup->is_v1 && !isnan(kills))
        glob(rf_path_of("%s/{step_*,step_*/task_*,task_*}", folder).text, GLOB_BRACE | GLOB_NOSORT,
             NULL, &below);
    for (size_t i = 0; i < below.gl_pathc; i++)
        kills += fmax(read_number(below.gl_pathv[i], "memory.oom_control", "oom_kill "), 0);
    globfree(&below);
    return kills;
}

int rf_cgroup_watch_freezes(const struct rf_cgroup *cgroup)
{
    int watch =
        cgroup->step.text[0] && !cgroup->is_v1
            ? rf_open_to_read(rf_path_of("%s/cgroup.events", cgroup->step.text).text, RF_ANY_FILE)
            : -1;

    rf_cgroup_was_frozen(watch);
    return watch;
}

/* The file changes when the cgroup is frozen, thawed or emptied, and this process is in it. */
bool rf_cgroup_was_frozen(int watch)
{
    char text[64];

    return watch >= 0 && poll(&(struct pollfd){watch, POLLPRI, 0}, 1, 0) > 0 &&
           pread(watch, text, sizeof(text), 0) > 0;
}
