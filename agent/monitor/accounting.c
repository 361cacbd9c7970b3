#include "agent/monitor/accounting.h"

#include <math.h>

/* Of a CPU. A parked PyTorch worker wakes every 5 s, and takes a tenth of this. */
#define ACTIVE_SHARE 2e-4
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
            member->parent->had_worker_children |= member->had_worker_children;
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

static void book_worker(struct rf_group *group, struct rf_use step, double seconds)
{
    group->step_workers++;
    if (step.cpu + step.cpu_wait <= ACTIVE_SHARE * seconds)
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

        add_use(&seen, thread->step);
        add_use(thread->is_worker ? &group->usage.workers : own, thread->step);
        if (thread->is_worker) {
            book_worker(group, thread->step, seconds);
            of_threads = &group->usage.workers;
        }
    }
    if (member->is_worker)
        book_worker(group, seen, seconds);
    else if (member->serves_worker) /* its worker is waiting for it, and is not asleep on storage */
        group->usage.active_cpu += seen.cpu;
    of_threads->cpu += member->status.cpu - member->before.cpu - seen.cpu;
    if (member->had_foreign_children) /* their own monitors have booked them */
        return;
    of_children = member->had_worker_children ? &group->usage.workers : of_threads;
    bytes = member->bytes_read - member->bytes_read_before - seen.bytes_read;
    add_use(of_children,
            (struct rf_use){children_cpu, 0, beyond_credit(bytes, &member->credit.bytes_read)});
    if (member->serves_worker)
        group->usage.active_cpu += children_cpu;
}

static void move_amount(double amount, double *from, double *or_from, double *to)
{
    *to += amount;
    beyond_credit(beyond_credit(amount, from), or_from);
}

/* A process is known for a rank only once it writes progress, which may be minutes after its start.
 */
static void move_earlier_use(struct rf_process_tree *tree, struct rf_member *member)
{
    struct rf_usage *old = &tree->groups[member->booked_group].usage;
    struct rf_usage *new = &tree->groups[member->group].usage;
    struct rf_use *to = member->serves_worker ? &new->workers : &new->own;
    double waited = 0;

    if (old == new)
        return;
    for (size_t i = 0; i < member->thread_count; i++)
        waited += member->threads[i].total.cpu_wait - member->threads[i].step.cpu_wait;
    move_amount(member->before.cpu, &old->own.cpu, &old->workers.cpu, &to->cpu);
    move_amount(waited, &old->own.cpu_wait, &old->workers.cpu_wait, &to->cpu_wait);
    move_amount(member->bytes_read_before, &old->own.bytes_read, &old->workers.bytes_read,
                &to->bytes_read);
    member->booked_group = member->group;
}

static void share_out(double amount, double *own, double *workers)
{
    double of_workers = *own > 0 && *workers > 0 ? *workers / (*own + *workers) : *workers > 0;

    *workers += fmax(amount, 0) * of_workers;
    *own += fmax(amount, 0) * (1 - of_workers);
}

/* Of a task that has been reaped only the total is known. What the samples lack of it is divided as
 * the use before was. More than its CPUs could have done is not the task's: slurmstepd's counters
 * also take in a task epilog. */
static void book_remainder(const struct rf_member *task, struct rf_group *group,
                           struct rf_use total, double seconds)
{
    struct rf_usage *usage = &group->usage;
    double cpu = total.cpu - task->status.cpu - task->status.children_cpu - task->credit.cpu;

    for (size_t i = 0; i < task->thread_count; i++)
        if (task->threads[i].id == task->pid)
            usage->own.cpu_wait += fmax(total.cpu_wait - task->threads[i].total.cpu_wait, 0);
    if (task->had_foreign_children || cpu > seconds * group->cpus + CPU_SLACK)
        return;
    share_out(cpu, &usage->own.cpu, &usage->workers.cpu);
    share_out(total.bytes_read - task->bytes_read - task->credit.bytes_read, &usage->own.bytes_read,
              &usage->workers.bytes_read);
}

void rf_account_for_sample(struct rf_process_tree *tree, double now, const struct rf_use *total)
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
                    now - fmax(tree->sampled, member->status.start));
    }
    for (size_t i = 0; i < tree->group_count; i++) {
        struct rf_group *group = &tree->groups[i];

        group->usage.loading_seconds += group->step_loading;
        group->usage.most_workers = fmax(group->usage.most_workers, group->step_workers);
        group->step_loading = group->step_workers = 0;
    }
}
