#include "lib/launch/descendants.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/path.h"
#include "lib/base/read_file.h"

enum {
    MOST_ROUNDS = 8
};

/* Returns NULL if the process has gone. */
static char *read_file(const char *path)
{
    size_t size;

    return rf_read_whole(path, RF_REGULAR_FILE, 1 << 20, &size);
}

static uint64_t mask_after(const char *status, const char *label)
{
    const char *found = strstr(status, label);

    return found ? strtoull(found + strlen(label), NULL, 16) : 0;
}

static bool is_listed(const struct rf_descendants *list, pid_t pid)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].pid == pid)
            return true;
    return false;
}

static void add(struct rf_descendants *list, pid_t pid, pid_t parent)
{
    char *status = read_file(rf_path_of("/proc/%d/status", (int)pid).text);
    struct rf_span rest = rf_span_of(status), name;

    if (rf_span_skip(&rest, "Name:\t") && rf_span_next(&rest, "\n", &name)) {
        struct rf_descendant *process = RF_APPEND(list->items, list->count);

        process->pid = pid;
        process->parent = parent;
        rf_span_copy(name, process->name, sizeof(process->name));
        process->caught = mask_after(status, "\nSigCgt:");
        process->blocked = mask_after(status, "\nSigBlk:");
        process->ignored = mask_after(status, "\nSigIgn:");
    }
    free(status);
}

/* The kernel lists a child under the thread that forked it. */
static void add_children(struct rf_descendants *list, pid_t parent)
{
    glob_t threads = {0};

    glob(rf_path_of("/proc/%d/task/*/children", (int)parent).text, 0, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char *children = read_file(threads.gl_pathv[i]);
        struct rf_span rest = rf_span_of(children), word;
        uint32_t pid;

        while (rf_span_next(&rest, " ", &word))
            if (rf_span_to_count(word, INT32_MAX, &pid) && pid > 1 && !is_listed(list, (pid_t)pid))
                add(list, (pid_t)pid, parent);
        free(children);
    }
    globfree(&threads);
}

struct rf_descendants rf_descendants_of(pid_t ancestor)
{
    struct rf_descendants list = {0};
    size_t walked = 0;

    /* A wrapper that dies during the walk takes its children out of sight, as they move up to the
     * subreaper. So the ancestor is asked again, until it has no new child. */
    for (int round = 0; round < MOST_ROUNDS; round++) {
        add_children(&list, ancestor);
        if (walked == list.count)
            break;
        while (walked < list.count)
            add_children(&list, list.items[walked++].pid);
    }
    return list;
}

void rf_descendants_remove(struct rf_descendants *list, const struct rf_descendants *others)
{
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++) {
        bool found = false;

        /* The name guards against an id that has been used again. */
        for (size_t j = 0; j < others->count; j++)
            found |= list->items[i].pid == others->items[j].pid &&
                     strcmp(list->items[i].name, others->items[j].name) == 0;
        if (!found)
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

void rf_descendants_signal(pid_t ancestor, int signal_number)
{
    struct rf_descendants list = rf_descendants_of(ancestor);

    for (size_t i = 0; i < list.count; i++)
        kill(list.items[i].pid, signal_number);
    free(list.items);
}
