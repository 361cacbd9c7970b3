#include "agent/monitor/tree.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/monitor/accounting.h"
#include "agent/monitor/threads.h"
#include "lib/base/allocate.h"
#include "lib/base/clock.h"
#include "lib/node/process.h"
#include "planner/request/request.h"

enum {
    MOST_MEMBERS = 16384,
    MOST_GROUPS = 4096,
    CHILDREN_BYTES = 4096
};

static void found_group(struct rf_process_tree *tree, struct rf_member *leader,
                        const struct rf_rank_place *place)
{
    if (tree->group_count == MOST_GROUPS)
        return;
    leader->group = tree->group_count;
    leader->leads_group = true;
    leader->is_worker = leader->serves_worker = false;
    *RF_APPEND(tree->groups, tree->group_count) = (struct rf_group){
        .place = *place,
        .pid = leader->pid,
        .cpus = rf_process_cpu_count(leader->pid),
        .start = fmax(leader->status.start, tree->opened),
        .is_alive = true,
        .usage = {.peak_memory = NAN, .memory = NAN},
    };
}

static struct rf_member *add_member(struct rf_process_tree *tree, pid_t pid,
                                    struct rf_member *parent)
{
    struct rf_member *member = rf_allocate(1, sizeof(*member));

    member->pid = pid;
    member->parent = parent;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): a list of pointers */
    *RF_APPEND(tree->members, tree->member_count) = member;
    return member;
}

void rf_tree_open(struct rf_process_tree *tree, pid_t task, const struct rf_rank_place *place,
                  char *progress_stem)
{
    struct rf_member *first;

    *tree = (struct rf_process_tree){.progress_stem = progress_stem};
    first = add_member(tree, task, NULL);
    tree->opened = tree->sampled = rf_seconds_on(CLOCK_BOOTTIME);
    /* Setting the task up is not its own work, and under pyxis includes unpacking an image. The
     * name is left empty, as the exec is still to come. */
    rf_proc_status(task, &first->status);
    tree->knows_waits = rf_threads_look(first);
    if (!first->bytes_read && first->status.children_cpu > 0.1)
        first->bytes_read = NAN; /* A fork of slurmstepd hides this count until its exec. */
    first->status.name[0] = '\0';
    found_group(tree, first, place);
    first->leads_group = !progress_stem;
}

static bool is_member(const struct rf_process_tree *tree, pid_t pid)
{
    for (size_t i = 0; i < tree->member_count; i++)
        if (tree->members[i]->pid == pid)
            return true;
    return false;
}

/* Only a thread that has run can have forked. */
static void add_children(struct rf_process_tree *tree, struct rf_member *member)
{
    for (size_t i = 0; i < member->thread_count; i++) {
        char text[CHILDREN_BYTES];
        struct rf_span rest, word;
        uint32_t pid;

        if (member->threads[i].idle_looks)
            continue;
        rest = (struct rf_span){
            text, rf_proc_read(member->pid, member->threads[i].id, "children", text, sizeof(text))};
        while (rf_span_next(&rest, " ", &word) && rest.at && tree->member_count < MOST_MEMBERS)
            if (rf_span_to_count(word, INT32_MAX, &pid) && !is_member(tree, (pid_t)pid))
                add_member(tree, (pid_t)pid, member);
    }
}

static bool writes_progress(const struct rf_process_tree *tree, pid_t pid)
{
    char *path = rf_format("%s%d.jsonl", tree->progress_stem, (int)pid);
    bool exists = access(path, F_OK) == 0;

    free(path);
    return exists;
}

static bool has_local_rank(const struct rf_process_tree *tree, uint32_t local_rank)
{
    for (size_t i = 1; i < tree->group_count; i++)
        if (tree->groups[i].is_alive && tree->groups[i].place.local_rank == local_rank)
            return true;
    return false;
}

/* A process inherits LOCAL_RANK from its rank, and is then none itself. */
static void look_for_rank(struct rf_process_tree *tree, struct rf_member *member)
{
    struct rf_member *parent = member->parent;
    struct rf_rank_place place;

    if (!rf_rank_place_of_process(member->pid, &place) ||
        (member->group && tree->groups[member->group].place.local_rank == place.local_rank))
        return;
    found_group(tree, member, &place);
    /* In Lightning's own launch, the first rank starts the others. */
    if (place.local_rank == 1 && !has_local_rank(tree, 0) && parent && !parent->group &&
        !parent->is_shell) {
        place.rank--;
        place.local_rank = 0;
        rf_rank_place_complete(&place);
        found_group(tree, parent, &place);
    }
}

static void sort_in(struct rf_process_tree *tree, struct rf_member *member, bool has_new_name)
{
    struct rf_member *parent = member->parent;

    if (parent && !member->leads_group)
        member->group = parent->group;
    if (has_new_name && !member->leads_group) {
        member->is_shell = rf_is_shell(member->pid);
        member->is_worker = parent && !parent->is_shell && !parent->serves_worker &&
                            rf_is_worker_process(member->pid, member->status.name, parent->pid);
        if (tree->progress_stem)
            look_for_rank(tree, member);
    }
    /* Ranks that torch.multiprocessing starts have no variables of their own. */
    if (tree->progress_stem && !member->group && !member->is_shell &&
        writes_progress(tree, member->pid))
        found_group(tree, member, &(struct rf_rank_place){RF_UNSET, RF_UNSET, RF_UNSET, ""});
    if (parent && !member->leads_group) {
        member->serves_worker = member->is_worker || parent->serves_worker;
        parent->had_worker_children |= member->is_worker;
    }
}

static void look_at(struct rf_process_tree *tree, struct rf_member *member)
{
    bool is_new = !member->status.name[0];

    member->before = member->status;
    member->has_gone = !rf_proc_status(member->pid, &member->status) ||
                       (!is_new && member->status.start != member->before.start);
    if (member->has_gone) {
        member->status = member->before;
        return;
    }
    member->is_foreign |=
        member->parent &&
        (member->parent->is_foreign || rf_is_measured_apart(member->pid, member->status.name));
    for (struct rf_member *above = member->parent; member->is_foreign && above;
         above = above->parent)
        above->had_foreign_children = true;
    if (member->is_foreign)
        return;
    sort_in(tree, member, strcmp(member->status.name, member->before.name) != 0);
    tree->knows_waits |= rf_threads_look(member);
    add_children(tree, member);
}

static void free_member(struct rf_member *member)
{
    free(member->threads);
    free(member);
}

static void drop_gone(struct rf_process_tree *tree, double time_of_ends)
{
    size_t kept = 0;

    for (size_t i = 0; i < tree->member_count; i++)
        if (tree->members[i]->parent && tree->members[i]->parent->has_gone)
            tree->members[i]->parent = NULL;
    for (size_t i = 0; i < tree->member_count; i++) {
        struct rf_member *member = tree->members[i];

        if (!member->has_gone) {
            tree->members[kept++] = member;
            continue;
        }
        if (member->leads_group) {
            tree->groups[member->group].is_alive = false;
            tree->groups[member->group].end = time_of_ends;
        }
        free_member(member);
    }
    tree->member_count = kept;
}

bool rf_tree_sample(struct rf_process_tree *tree, double now, const struct rf_use *total)
{
    for (size_t i = 0; i < tree->member_count; i++) {
        look_at(tree, tree->members[i]);
        if (tree->members[0]->has_gone && !total)
            return false;
    }
    rf_account_for_sample(tree, now, total);
    drop_gone(tree, total ? now : (tree->sampled + now) / 2);
    for (size_t i = 0; i < tree->group_count; i++)
        if (tree->groups[i].is_alive)
            tree->groups[i].end = now;
    tree->sampled = now;
    return true;
}

void rf_tree_close(struct rf_process_tree *tree)
{
    for (size_t i = 0; i < tree->member_count; i++)
        free_member(tree->members[i]);
    free(tree->members);
    free(tree->groups);
    free(tree->progress_stem);
}
