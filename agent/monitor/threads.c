#include "agent/monitor/threads.h"

#include <math.h>

#include "lib/base/allocate.h"

enum {
    MOST_THREADS = 4096,
    LOOKS_FOR_A_NAME = 4, /* A thread names itself, so only looks at which it has run count. */
    /* Most of PyTorch's threads never run. Their counters are totals, so a late look loses nothing.
     */
    IDLE_AFTER_LOOKS = 2,
    LOOK_AT_IDLE_EVERY = 8
};

static struct rf_thread *find_thread(struct rf_member *member, pid_t id)
{
    struct rf_thread *thread;

    for (size_t i = 0; i < member->thread_count; i++)
        if (member->threads[i].id == id)
            return &member->threads[i];
    thread = RF_APPEND(member->threads, member->thread_count);
    thread->id = id;
    return thread;
}

static void list_threads(struct rf_member *member)
{
    static pid_t ids[MOST_THREADS];
    size_t count = rf_proc_threads(member->pid, ids, MOST_THREADS), kept = 0;

    if (!count)
        return;
    for (size_t i = 0; i < member->thread_count; i++)
        member->threads[i].is_listed = false;
    for (size_t i = 0; i < count; i++)
        find_thread(member, ids[i])->is_listed = true;
    for (size_t i = 0; i < member->thread_count; i++)
        if (member->threads[i].is_listed)
            member->threads[kept++] = member->threads[i];
    member->thread_count = kept;
}

/* False if it has gone. */
static bool look_at_thread(const struct rf_member *member, struct rf_thread *thread)
{
    struct rf_use now = thread->total;
    bool is_main = thread->id == member->pid;

    thread->step = (struct rf_use){0};
    if (!is_main && thread->kind != RF_THREAD_OF_LOADER && thread->idle_looks >= IDLE_AFTER_LOOKS &&
        thread->idle_looks % LOOK_AT_IDLE_EVERY) {
        thread->idle_looks++;
        return true;
    }
    if (!rf_proc_schedule(member->pid, thread->id, &now.cpu, &now.cpu_wait))
        return false;
    thread->idle_looks = now.cpu > thread->total.cpu ? 0 : thread->idle_looks + 1;
    if (!thread->idle_looks && thread->looks++ < LOOKS_FOR_A_NAME && !is_main)
        thread->kind = rf_thread_kind_of(member->pid, thread->id);
    /* All of a worker's bytes are the workers', so its process's total will do. */
    if (!thread->idle_looks && !member->serves_worker)
        now.bytes_read = fmax(now.bytes_read, rf_proc_bytes_read(member->pid, thread->id));
    thread->step =
        (struct rf_use){now.cpu - thread->total.cpu, now.cpu_wait - thread->total.cpu_wait,
                        now.bytes_read - thread->total.bytes_read};
    thread->total = now;
    return true;
}

bool rf_threads_look(struct rf_member *member)
{
    bool list_is_stale = member->status.thread_count != member->thread_count, any = false;

    for (size_t i = 0; i < member->thread_count; i++)
        list_is_stale |= !member->threads[i].is_listed;
    if (list_is_stale)
        list_threads(member);
    for (size_t i = 0; i < member->thread_count; i++) {
        member->threads[i].is_listed = look_at_thread(member, &member->threads[i]);
        member->trains |=
            member->looks_like_worker && member->threads[i].kind == RF_THREAD_OF_TRAINING;
        any |= member->threads[i].is_listed;
    }
    member->bytes_read_before = member->bytes_read;
    member->bytes_read = fmax(member->bytes_read, rf_proc_bytes_read(member->pid, 0));
    if (isnan(member->bytes_read_before)) /* Counting begins now; see rf_tree_open. */
        member->bytes_read_before = member->bytes_read = fmax(member->bytes_read, 0);
    return any;
}
