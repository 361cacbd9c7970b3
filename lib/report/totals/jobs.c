#include "lib/report/totals/jobs.h"

#include <errno.h>
#include <pwd.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/child.h"
#include "lib/records/folders.h"
#include "lib/records/job_list.h"
#include "lib/report/summary/summary.h"

#define MOST_GPU_SECONDS (1e7 * 3600) /* That is 16,000 GPUs for 26 days. */
#define MOST_WATTS 1e4                /* of a GPU */
#define MOST_MEMORY ((rlim_t)4 << 30)

enum {
    CLOCKS_DIFFER_SECONDS = 3600,
    MANY_USERS = 200,
    MOST_RANKS_ON_A_GPU = 1024
};

/* The child's work. Each job that is listed has the item of the same index. */
struct work {
    const struct rf_listed_job *listed;
    struct rf_counted_job *items;
    size_t count;
    double since;
};

/* Each comparison is false for NAN, which is always possible. */
static bool is_possible(const struct rf_summary *summary)
{
    const struct rf_ledger *ledger = &summary->ledger;
    double room = 1.05 * ledger->total + 1, parts = 0;

    for (int i = 0; i < RF_PART_NOT_MEASURED; i++)
        parts = rf_sum(parts, ledger->parts[i]);
    return ledger->total <= MOST_GPU_SECONDS && parts <= room &&
           !(ledger->total > RF_MAX_RANKS * (summary->end - summary->start + 1) ||
             ledger->steady.seconds > MOST_RANKS_ON_A_GPU * room ||
             ledger->steady.unsplit > 1.05 * ledger->steady.seconds || ledger->steady.data > room ||
             summary->gpus > RF_MAX_RANKS);
}

/* A letter that is cut in two becomes question marks. */
static void copy_text(char *buffer, size_t size, const char *text)
{
    rf_span_copy(rf_span_of(rf_message_of("%.*s", (int)size - 1, text ? text : "").text), buffer,
                 size);
}

/* Clears the summary. The outcome is stored last, as the child may be killed at any time. */
static void take(struct rf_summary *summary, double since, struct rf_counted_job *job)
{
    double total = summary->ledger.total;

    job->id = summary->id;
    copy_text(job->cluster, sizeof(job->cluster), summary->cluster);
    copy_text(job->name, sizeof(job->name), summary->name);
    copy_text(job->partition, sizeof(job->partition), summary->partition);
    copy_text(job->diagnosis, sizeof(job->diagnosis), summary->diagnosis);
    job->state = summary->state;
    job->start = summary->start;
    job->end = summary->end;
    job->gpus = summary->gpus;
    job->lost_seconds = summary->lost_seconds > total ? total : summary->lost_seconds;
    job->joules = summary->joules <= MOST_WATTS * (total + 1) ? summary->joules : NAN;
    job->ledger = summary->ledger;
    __atomic_store_n(&job->reading,
                     !(summary->start >= since) ? RF_READING_NO_JOB
                     : is_possible(summary)     ? RF_READING_COUNTED
                                                : RF_READING_IMPOSSIBLE,
                     __ATOMIC_RELEASE);
    rf_summary_clear(summary);
}

/* The index after the last job of this one's user. */
static size_t end_of_user(const struct work *work, size_t job)
{
    size_t end = job;

    while (end < work->count && work->listed[end].owner == work->listed[job].owner)
        end++;
    return end;
}

/* Stored summaries come first, so that records which take too long cost the user few jobs. */
static void read_user(const struct work *work, size_t first, size_t end)
{
    struct rf_summary summary;

    for (size_t i = first; i < end; i++)
        if (rf_summary_read(work->listed[i].folder, &summary))
            take(&summary, work->since, &work->items[i]);
    for (size_t i = first; i < end; i++) {
        if (work->items[i].reading != RF_READING_UNFINISHED)
            continue;
        if (rf_summary_make(work->listed[i].folder, NULL, &summary))
            take(&summary, work->since, &work->items[i]);
        else
            work->items[i].reading = RF_READING_NO_JOB;
    }
}

/* The limit is on CPU time, so that a busy machine gives the same totals. The caller's own jobs may
 * take as long as they need. */
static _Noreturn void read_in_child(const struct work *work, size_t first)
{
    uid_t caller = geteuid();
    struct rlimit memory;

    getrlimit(RLIMIT_DATA, &memory);
    memory.rlim_cur = memory.rlim_cur < MOST_MEMORY ? memory.rlim_cur : MOST_MEMORY;
    setrlimit(RLIMIT_DATA, &memory);
    for (size_t end; first < work->count; first = end) {
        time_t seconds = work->listed[first].owner == caller ? 0 : RF_TOTALS_SECONDS_PER_USER;

        end = end_of_user(work, first);
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
        work->items[first].is_begun = true;
        read_user(work, first, end);
    }
    _exit(EXIT_SUCCESS);
}

static void limit_partitions(struct rf_counted_job *jobs, size_t count)
{
    const char *seen[RF_TOTALS_PARTITIONS_PER_USER];
    size_t seen_count = 0;

    for (struct rf_counted_job *job = jobs; job < jobs + count; job++) {
        size_t i = 0;

        while (i < seen_count && strcmp(seen[i], job->partition) != 0)
            i++;
        if (i == RF_COUNT_OF(seen))
            copy_text(job->partition, sizeof(job->partition), RF_OTHER_PARTITIONS);
        else if (i == seen_count)
            seen[seen_count++] = job->partition;
    }
}

static int by_id(const void *left, const void *right)
{
    const struct rf_named_user *a = left, *b = right;

    return RF_COMPARE(a->id, b->id);
}

static void name_user(struct rf_named_user *user, const char *name)
{
    if (user && !user->name)
        user->name = rf_format("%s", rf_message_of("%s", name).text);
}

/* Asking for one name reads all of /etc/passwd, so many are taken from one pass over the accounts.
 * A directory such as LDAP need not list its own, and is then asked for each. */
static void name_users(const struct work *work, struct rf_counted_jobs *jobs)
{
    for (size_t i = 0; i < work->count; i = end_of_user(work, i))
        RF_APPEND(jobs->users, jobs->user_count)->id = work->listed[i].owner;
    if (jobs->user_count > MANY_USERS) {
        for (const struct passwd *entry; (entry = getpwent());)
            name_user(bsearch(&(struct rf_named_user){.id = entry->pw_uid}, jobs->users,
                              jobs->user_count, sizeof(*jobs->users), by_id),
                      entry->pw_name);
        endpwent();
    }
    for (size_t i = 0; i < jobs->user_count; i++)
        if (!jobs->users[i].name)
            name_user(&jobs->users[i], rf_user_name(jobs->users[i].id));
}

/* Asking for names takes as long as the reading, so it is done while the first child reads. False,
 * with errno set, if no child could start. */
static bool read_all(const struct work *work, struct rf_counted_jobs *jobs)
{
    for (size_t next = 0; next < work->count; next = end_of_user(work, next)) {
        pid_t child;

        if (work->items[next].is_begun)
            continue;
        child = rf_child_fork(SIGKILL);
        if (child < 0)
            return false;
        if (child == 0)
            read_in_child(work, next);
        if (next == 0)
            name_users(work, jobs);
        rf_child_wait(child);
    }
    return true;
}

/* Moves one user's counted jobs to the front, behind those of the users before. */
static void keep_counted(const char *user, size_t first, size_t end, struct rf_counted_jobs *jobs)
{
    struct rf_left_out left_out = {.user = user};
    size_t before = jobs->count;

    for (struct rf_counted_job *job = &jobs->items[first]; job < &jobs->items[end]; job++) {
        job->user = user;
        left_out.unfinished += job->reading == RF_READING_UNFINISHED;
        left_out.impossible += job->reading == RF_READING_IMPOSSIBLE;
        if (job->reading == RF_READING_COUNTED)
            memmove(&jobs->items[jobs->count++], job, sizeof(*job));
    }
    limit_partitions(&jobs->items[before], jobs->count - before);
    if (left_out.unfinished || left_out.impossible)
        *RF_APPEND(jobs->left_out, jobs->left_out_count) = left_out;
}

static int by_owner_then_latest(const void *left, const void *right)
{
    const struct rf_listed_job *a = left, *b = right;

    return a->owner != b->owner ? RF_COMPARE(a->owner, b->owner)
                                : RF_COMPARE(b->changed, a->changed);
}

bool rf_counted_jobs_find(double since, struct rf_counted_jobs *jobs, struct rf_message *error)
{
    struct rf_job_list list = rf_job_list_find("", true);
    struct work work = {.listed = list.jobs, .since = since};
    bool found;

    while (work.count < list.count && list.jobs[work.count].changed > since - CLOCKS_DIFFER_SECONDS)
        work.count++;
    RF_SORT(list.jobs, work.count, by_owner_then_latest);
    *jobs = (struct rf_counted_jobs){
        .since = since, .room = work.count + 1, .unreadable = list.unreadable};
    jobs->items = work.items = mmap(NULL, jobs->room * sizeof(*jobs->items), PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (jobs->items == MAP_FAILED)
        rf_out_of_memory();
    found = read_all(&work, jobs) ||
            RF_FAIL(error, "cannot start a process to read the jobs: %s", strerror(errno));
    for (size_t user = 0, first = 0, end; user < jobs->user_count; user++, first = end) {
        end = end_of_user(&work, first);
        keep_counted(jobs->users[user].name, first, end, jobs);
    }
    rf_job_list_clear(&list);
    if (!found)
        rf_counted_jobs_clear(jobs);
    return found;
}

void rf_counted_jobs_clear(struct rf_counted_jobs *jobs)
{
    munmap(jobs->items, jobs->room * sizeof(*jobs->items));
    free(jobs->left_out);
    for (size_t i = 0; i < jobs->user_count; i++)
        free(jobs->users[i].name);
    free(jobs->users);
}
