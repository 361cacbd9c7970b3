#include "agent/monitor/tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/monitor/accounting.h"
#include "agent/monitor/clock.h"
#include "agent/monitor/ending.h"
#include "agent/monitor/lost_probe.h"
#include "agent/monitor/threads.h"
#include "lib/base/allocate.h"
#include "lib/base/read_file.h"
#include "lib/node/monitor_client.h"
#include "lib/node/process.h"
#include "planner/request/request.h"

#define PROGRESS_PAUSE_PER_AGE 0.02
#define LONGEST_PROGRESS_PAUSE 30.0

enum {
    MOST_MEMBERS = 16384,
    MOST_GROUPS = 4096,
    CHILDREN_BYTES = 4096,
    PROCESS_LIST_BYTES = 1 << 16
};

static void found_group(struct rf_process_tree *tree, struct rf_member *leader,
                        const struct rf_rank_place *place)
{
    if (tree->group_count == MOST_GROUPS)
        return;
    leader->group = tree->group_count;
    leader->leads_group = true;
    *RF_APPEND(tree->groups, tree->group_count) = (struct rf_group){
        .place = *place,
        .pid = leader->pid,
        .cpus = rf_process_cpu_count(leader->pid),
        .start = fmax(leader->status.start, tree->opened),
        .paused_before = tree->paused,
        .active_at = fmax(leader->status.start, tree->sampled),
        .quiet_from = NAN,
        .quiet_until = NAN,
        .is_alive = true,
        .watch = leader == tree->members[0] ? -1 : rf_ending_watch(leader->pid),
        .status = RF_NO_STATUS,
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

void rf_tree_open(struct rf_process_tree *tree, pid_t task, const struct rf_rank_place *place)
{
    struct rf_member *first;

    first = add_member(tree, task, NULL);
    tree->opened = tree->sampled = rf_boot_time();
    /* Setting the task up is not its own work, and under pyxis includes unpacking an image. The
     * name is left empty, as the exec is still to come. */
    rf_proc_status(task, &first->status);
    tree->knows_waits = rf_threads_look(first);
    if (!first->bytes_read && first->status.children_cpu > 0.1)
        first->bytes_read = NAN; /* A fork of slurmstepd hides this count until its exec. */
    first->status.name[0] = '\0';
    found_group(tree, first, place);
    first->leads_group = tree->is_rank;
}

bool rf_tree_has_member(const struct rf_process_tree *tree, pid_t pid)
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
            if (rf_span_to_count(word, INT32_MAX, &pid) && !rf_tree_has_member(tree, (pid_t)pid))
                add_member(tree, (pid_t)pid, member);
    }
}

/* A launcher may leave a record too, which tells only of an exception or of the probe. */
static bool writes_progress(const struct rf_process_tree *tree, pid_t pid)
{
    char text[1024];

    return rf_read_start(rf_path_of("%s%d.jsonl", tree->progress_stem, (int)pid).text,
                         RF_REGULAR_FILE, text, sizeof(text)) &&
           (strstr(text, "\"first_batch\"") ||
            !(strstr(text, "\"exception\"") || strstr(text, "\"probe_off\"")));
}

/* 0 if no living rank has it. */
static size_t group_of_local_rank(const struct rf_process_tree *tree, uint32_t local_rank)
{
    for (size_t i = 1; i < tree->group_count; i++)
        if (tree->groups[i].is_alive && tree->groups[i].place.local_rank == local_rank)
            return i;
    return 0;
}

/* A process inherits LOCAL_RANK from its rank, and is then none itself. */
static void look_for_rank(struct rf_process_tree *tree, struct rf_member *member)
{
    struct rf_member *parent = member->parent;
    struct rf_rank_place place;

    if (!rf_rank_place_of_process(member->pid, &place))
        return;
    if (!parent && !member->group) /* a daemon */
        member->group = group_of_local_rank(tree, place.local_rank);
    if (member->group && tree->groups[member->group].place.local_rank == place.local_rank)
        return;
    found_group(tree, member, &place);
    /* In Lightning's own launch, the first rank starts the others. */
    if (place.local_rank == 1 && !group_of_local_rank(tree, 0) && parent && !parent->group &&
        !parent->is_wrapper) {
        place.rank--;
        place.local_rank = 0;
        rf_rank_place_complete(&place);
        found_group(tree, parent, &place);
    }
}

/* Ranks that torch.multiprocessing starts have no variables of their own, but come in order. */
static struct rf_rank_place guess_place(const struct rf_process_tree *tree,
                                        const struct rf_member *member)
{
    struct rf_rank_place place = {RF_UNSET, RF_UNSET, RF_UNSET, "", true};
    uint32_t siblings = 0;

    if (!member->looks_like_worker)
        return place;
    for (size_t i = 0; i < tree->member_count; i++) {
        if (tree->members[i] == member)
            place.local_rank = siblings;
        siblings +=
            tree->members[i]->parent == member->parent && tree->members[i]->looks_like_worker;
    }
    place.rank = tree->groups[0].place.rank * siblings + place.local_rank;
    rf_rank_place_complete(&place);
    return place;
}

/* Asking for a file costs a shared file system something. So only a likely process is asked about,
 * and ever less often, as those of a simulation never train. */
static void look_for_trainer(struct rf_process_tree *tree, struct rf_member *member)
{
    double now = rf_boot_time(), age = now - member->status.start;

    if (!member->trains && tree->progress_stem && !member->is_wrapper &&
        !tree->groups[member->group].has_trainer && now >= member->next_progress_look) {
        member->trains = writes_progress(tree, member->pid);
        member->next_progress_look =
            now + fmin(PROGRESS_PAUSE_PER_AGE * age, LONGEST_PROGRESS_PAUSE);
    }
    if (member->trains && !member->group && !tree->is_rank) {
        struct rf_rank_place place = guess_place(tree, member);

        found_group(tree, member, &place);
    }
    tree->groups[member->group].has_trainer |= member->trains;
}

/* Importing PyTorch takes CPU time, so a process is looked at again when that has grown by half. */
static void look_for_lost_probe(struct rf_process_tree *tree, struct rf_member *member)
{
    if (tree->lost_probe || member->looks_like_worker ||
        member->status.cpu <= member->next_probe_look)
        return;
    member->next_probe_look = 1.5 * member->status.cpu;
    tree->lost_probe = rf_lost_probe_cause(member->pid);
}

static void sort_in(struct rf_process_tree *tree, struct rf_member *member, bool has_new_name)
{
    struct rf_member *parent = member->parent;

    if (parent && !member->leads_group)
        member->group = parent->group;
    if (has_new_name) {
        member->is_wrapper = rf_is_wrapper(member->pid, member->status.name);
        member->looks_like_worker =
            parent && !parent->is_wrapper &&
            rf_is_worker_process(member->pid, member->status.name, parent->pid);
    }
    if (has_new_name && !member->leads_group && !tree->is_rank)
        look_for_rank(tree, member);
    look_for_lost_probe(tree, member);
}

/* It is decided anew at each sample, as a worker's parent may turn out to be a rank. */
static void find_role(struct rf_process_tree *tree, struct rf_member *member)
{
    struct rf_member *parent = member->parent;

    if (parent && !member->leads_group)
        member->group = parent->group;
    look_for_trainer(tree, member);
    member->has_worker_children = member->had_worker_children;
    if (member->trains || member->leads_group) {
        member->is_worker = member->serves_worker = false;
    } else if (parent) {
        member->is_worker = member->looks_like_worker && !parent->serves_worker;
        member->serves_worker = member->is_worker || parent->serves_worker;
        parent->has_worker_children |= member->is_worker;
    }
}

static void look_at(struct rf_process_tree *tree, struct rf_member *member)
{
    bool is_new = !member->status.name[0], has_new_name;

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
    tree->has_had_foreign |= member->is_foreign;
    if (member->is_foreign)
        return;
    /* An exec sets the name before the command line and the variables, so those are read twice. */
    has_new_name = strcmp(member->status.name, member->before.name) != 0;
    sort_in(tree, member, has_new_name || member->had_new_name);
    member->had_new_name = has_new_name;
    tree->knows_waits |= rf_threads_look(member);
    add_children(tree, member);
}

/* Whoever has adopted it is older than the task. A monitor is an orphan too, and has a child for
 * the notices. */
static bool is_daemon(const struct rf_process_tree *tree, pid_t pid)
{
    struct rf_process_status status, parent;

    return rf_proc_status(pid, &status) && status.start > tree->opened &&
           (!rf_proc_status(status.parent, &parent) ||
            (parent.start < tree->members[0]->status.start &&
             strcmp(parent.name, RF_MONITOR_NAME) != 0)) &&
           !rf_is_measured_apart(pid, status.name);
}

/* A process that has left its parent is still in the task's cgroup. */
static void add_daemons(struct rf_process_tree *tree)
{
    static char text[PROCESS_LIST_BYTES];
    struct rf_span rest = {text, 0}, line;
    uint32_t pid;

    if (tree->cgroup->task.text[0] && !tree->has_had_foreign)
        rest.length = rf_read_start(rf_path_of("%s/cgroup.procs", tree->cgroup->task.text).text,
                                    RF_ANY_FILE, text, sizeof(text));
    while (rf_span_next(&rest, "\n", &line) && rest.at && tree->member_count < MOST_MEMBERS)
        if (rf_span_to_count(line, INT32_MAX, &pid) && !rf_tree_has_member(tree, (pid_t)pid) &&
            is_daemon(tree, (pid_t)pid))
            add_member(tree, (pid_t)pid, NULL);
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
        if (member->leads_group && tree->groups[member->group].is_alive) {
            tree->groups[member->group].is_alive = false;
            tree->groups[member->group].end = time_of_ends;
        }
        free_member(member);
    }
    tree->member_count = kept;
}

bool rf_tree_take_endings(struct rf_process_tree *tree)
{
    bool any = false;

    for (size_t i = 1; i < tree->group_count; i++) {
        struct rf_group *group = &tree->groups[i];

        if (!rf_ending_take(&group->watch, group->pid, &group->status))
            continue;
        group->was_stopped = rf_status_is_of_stop(group->status);
        group->exited = rf_boot_time();
        any = true;
    }
    return any;
}

bool rf_tree_sample(struct rf_process_tree *tree, double now, double paused,
                    const struct rf_use *total)
{
    add_daemons(tree);
    for (size_t i = 0; i < tree->member_count; i++) {
        look_at(tree, tree->members[i]);
        if (tree->members[0]->has_gone && !total)
            return false;
    }
    for (size_t i = 0; i < tree->member_count; i++)
        if (!tree->members[i]->has_gone && !tree->members[i]->is_foreign)
            find_role(tree, tree->members[i]);
    rf_tree_take_endings(tree);
    rf_account_for_sample(tree, now, paused - tree->paused, total);
    drop_gone(tree, total ? now : (tree->sampled + now) / 2);
    for (size_t i = 0; i < tree->group_count; i++) {
        struct rf_group *group = &tree->groups[i];

        if (group->is_closed)
            continue;
        group->is_alive &= !group->exited;
        if (group->is_alive || group->exited)
            group->end = group->is_alive ? now : group->exited;
        group->paused = paused;
    }
    tree->sampled = now;
    tree->paused = paused;
    return true;
}

static bool is_stopped(const struct rf_member *member, bool if_gone)
{
    struct rf_process_status status;

    return rf_proc_status(member->pid, &status) && status.state != 'Z' ? status.state == 'T'
                                                                       : if_gone;
}

bool rf_tree_has_stopped_task(const struct rf_process_tree *tree)
{
    return is_stopped(tree->members[0], false);
}

/* A launcher is stopped before its ranks are, and a rank before its workers. */
bool rf_tree_is_stopped(const struct rf_process_tree *tree)
{
    bool has_trainer = rf_tree_trainer(tree)->trains, any = false;

    for (size_t i = 0; i < tree->member_count; i++) {
        const struct rf_member *member = tree->members[i];

        if (has_trainer ? !member->trains : member->serves_worker || member->is_foreign)
            continue;
        if (!is_stopped(member, true))
            return false;
        any = any || is_stopped(member, false);
    }
    return any;
}

const struct rf_member *rf_tree_trainer(const struct rf_process_tree *tree)
{
    for (size_t i = 0; i < tree->member_count; i++)
        if (tree->members[i]->trains)
            return tree->members[i];
    return tree->members[tree->member_count - 1];
}

void rf_tree_close(struct rf_process_tree *tree)
{
    for (size_t i = 0; i < tree->member_count; i++)
        free_member(tree->members[i]);
    for (size_t i = 0; i < tree->group_count; i++)
        rf_ending_unwatch(&tree->groups[i].watch);
    free(tree->cgroup);
    free(tree->members);
    free(tree->groups);
    free(tree->progress_stem);
}
