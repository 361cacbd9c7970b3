#include "agent/monitor/accounting.h"

#include <math.h>

#include "lib/node/process.h"

/* Of a CPU. A parked PyTorch worker wakes every 5 s, and takes a tenth of this. */
#define ACTIVE_SHARE 2e-4
/* A rank and its workers are active above this share of a CPU, or so many bytes a second. */
#define ACTIVE_RANK_SHARE 0.1
#define ACTIVE_RANK_BYTES 1e5
#define LEAST_QUIET_SECONDS 5.0
/* In seconds. /proc rounds each process's times down to clock ticks. */
#define CPU_SLACK 0.5

static void add_use(struct rf_use *sum, struct rf_use part)
{
    sum->cpu += part.cpu;
    sum->cpu_wait += part.cpu_wait;
    sum->bytes_read += part.bytes_read;
}

static void hand_credit_up(const struct rf_member *member)
{
    if (member->has_gone && member->parent) {
        /* What its workers used since the last sample now arrives through its wrapper. */
        if (member->group == member->parent->group)
            member->parent->had_worker_children |= member->is_worker || member->has_worker_children;
        member->parent->has_worker_children |= member->parent->had_worker_children;
        add_use(&member->parent->credit, member->credit);
        add_use(&member->parent->credit,
                (struct rf_use){member->status.cpu + member->status.children_cpu, 0,
                                member->bytes_read});
    }
}

/* The part of `increase` that has not been booked yet. */
static double beyond_credit(double increase, double *credit)
{
    double covered = fmin(fmax(increase, 0), *credit);

    *credit -= covered;
    return increase - covered;
}

static void book_worker(struct rf_group *group, pid_t pid, pid_t thread, struct rf_use step,
                        double seconds)
{
    group->step_workers++;
    if (step.cpu + step.cpu_wait <= ACTIVE_SHARE * seconds &&
        !rf_thread_waits_for_storage(pid, thread))
        return;
    group->usage.active_seconds += seconds;
    group->usage.active_cpu += step.cpu;
    group->step_loading = fmax(group->step_loading, seconds);
}

static void book_member(struct rf_member *member, struct rf_group *group, double seconds)
{
    struct rf_use *own = member->serves_worker ? &group->usage.workers : &group->usage.own;
    struct rf_use *of_threads = own, *of_children, seen = {0};
    double children_cpu = beyond_credit(member->status.children_cpu - member->before.children_cpu,
                                        &member->credit.cpu);
    double bytes;

    for (size_t i = 0; i < member->thread_count; i++) {
        const struct rf_thread *thread = &member->threads[i];
        bool is_worker = thread->kind == RF_THREAD_OF_LOADER && !member->serves_worker;

        add_use(&seen, thread->step);
        add_use(is_worker ? &group->usage.workers : own, thread->step);
        if (is_worker) {
            book_worker(group, member->pid, thread->id, thread->step, seconds);
            of_threads = &group->usage.workers;
        }
    }
    if (member->is_worker)
        book_worker(group, member->pid, member->pid, seen, seconds);
    else if (member->serves_worker) /* its worker is waiting for it, and is not asleep on storage */
        group->usage.active_cpu += seen.cpu;
    of_threads->cpu += member->status.cpu - member->before.cpu - seen.cpu;
    if (member->had_foreign_children) /* their own monitors have booked them */
        return;
    of_children = member->has_worker_children ? &group->usage.workers : of_threads;
    bytes = member->bytes_read - member->bytes_read_before - seen.bytes_read;
    add_use(of_children,
            (struct rf_use){children_cpu, 0, beyond_credit(bytes, &member->credit.bytes_read)});
    if (member->serves_worker)
        group->usage.active_cpu += children_cpu;
}

static void move_amount(double amount, double *from, double *to)
{
    *to += amount - beyond_credit(amount, from);
}

/* A process is known for a rank only once it trains, which may be minutes after its start. And a
 * fork looks like a worker until its exec. */
static void move_earlier_use(struct rf_process_tree *tree, struct rf_member *member)
{
    struct rf_usage *old = &tree->groups[member->booked_group].usage;
    struct rf_usage *new = &tree->groups[member->group].usage;
    struct rf_use *from = member->served_worker ? &old->workers : &old->own;
    struct rf_use *to = member->serves_worker ? &new->workers : &new->own;
    double waited = 0;

    member->booked_group = member->group;
    member->served_worker = member->serves_worker;
    if (from == to)
        return;
    for (size_t i = 0; i < member->thread_count; i++)
        waited += member->threads[i].total.cpu_wait - member->threads[i].step.cpu_wait;
    move_amount(member->before.cpu, &from->cpu, &to->cpu);
    move_amount(waited, &from->cpu_wait, &to->cpu_wait);
    move_amount(member->bytes_read_before, &from->bytes_read, &to->bytes_read);
}

static void share_out(double amount, double *own, double *workers)
{
    double of_workers = *workers > 0 ? *workers / (fmax(*own, 0) + *workers) : 0;

    *workers += fmax(amount, 0) * of_workers;
    *own += fmax(amount, 0) * (1 - of_workers);
}

/* Of a task that has been reaped only the total is known. What the samples lack of it is divided as
 * the use before was. Its workers may run on all of the step's CPUs, as the monitor does. More than
 * those could have done is not the task's: slurmstepd's counters also take in a task epilog. */
static void book_remainder(const struct rf_member *task, struct rf_group *group,
                           struct rf_use total, double seconds)
{
    struct rf_usage *usage = &group->usage;
    double cpu = total.cpu - task->status.cpu - task->status.children_cpu - task->credit.cpu;

    for (size_t i = 0; i < task->thread_count; i++)
        if (task->threads[i].id == task->pid)
            usage->own.cpu_wait += fmax(total.cpu_wait - task->threads[i].total.cpu_wait, 0);
    if (task->had_foreign_children ||
        cpu > seconds * fmax(group->cpus, rf_process_cpu_count(0)) + CPU_SLACK)
        return;
    share_out(cpu, &usage->own.cpu, &usage->workers.cpu);
    share_out(total.bytes_read - task->bytes_read - task->credit.bytes_read, &usage->own.bytes_read,
              &usage->workers.bytes_read);
}

static void note_activity(struct rf_group *group, double seconds, bool was_paused, double now)
{
    struct rf_use used = group->usage.own, before = group->used_before;

    add_use(&used, group->usage.workers);
    if (was_paused ||
        used.cpu + used.cpu_wait - before.cpu - before.cpu_wait >= ACTIVE_RANK_SHARE * seconds ||
        used.bytes_read - before.bytes_read >= ACTIVE_RANK_BYTES * seconds)
        group->active_at = now;
    if (now - group->active_at >= LEAST_QUIET_SECONDS) {
        group->quiet_from = group->active_at;
        group->quiet_until = now;
    }
    group->used_before = used;
}

void rf_account_for_sample(struct rf_process_tree *tree, double now, double paused,
                           const struct rf_use *total)
{
    const struct rf_member *task = tree->members[0];

    for (size_t i = tree->member_count; i-- > 0;)
        hand_credit_up(tree->members[i]);
    if (task->has_gone)
        book_remainder(task, &tree->groups[task->group], *total, now - tree->sampled);
    for (size_t i = 0; i < tree->member_count; i++) {
        struct rf_member *member = tree->members[i];

        if (member->has_gone || member->is_foreign)
            continue;
        move_earlier_use(tree, member);
        book_member(member, &tree->groups[member->group],
                    fmax(now - fmax(tree->sampled + paused, member->status.start), 0));
    }
    for (size_t i = 0; i < tree->group_count; i++) {
        struct rf_group *group = &tree->groups[i];

        group->usage.loading_seconds += group->step_loading;
        group->usage.most_workers = fmax(group->usage.most_workers, group->step_workers);
        group->step_loading = group->step_workers = 0;
        if (group->is_alive)
            note_activity(group, now - tree->sampled, paused > 0, now);
    }
}
