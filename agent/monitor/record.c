#include "agent/monitor/record.h"

#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/monitor/clock.h"
#include "agent/monitor/ending.h"

#define KEPT_PER_AGE 0.1
/* The rest's memory counts as held until its next line, so a fall to this share is kept sooner. */
#define MEMORY_FALL 0.75
#define FALL_KEPT_PER_AGE 0.01
/* A script may start thousands of ranks in turn. Beyond so many, each keeps ever fewer samples. */
#define RANKS_IN_FULL 32.0

static void announce_groups(struct rf_task_record *record, const struct rf_process_tree *tree)
{
    struct rf_writer *writer = &record->writer;

    for (; record->groups_announced < tree->group_count; record->groups_announced++) {
        const struct rf_group *group = &tree->groups[record->groups_announced];

        line_file_begin(&writer->file, "group");
        rf_writer_number(writer, "id", (double)record->groups_announced);
        rf_writer_count(writer, "rank", group->place.rank);
        if (group->place.is_guessed)
            rf_writer_count(writer, "guessed", 1);
        rf_writer_count(writer, "world_size", group->place.world_size);
        rf_writer_text(writer, "gpu", rf_span_of(group->place.gpu[0] ? group->place.gpu : NULL));
        rf_writer_count(writer, "pid", (uint32_t)group->pid);
        rf_writer_count(writer, "cpus", group->cpus ? group->cpus : RF_UNSET);
        rf_writer_number(writer, "start", rf_wall_time(group->start));
    }
}

void rf_task_record_open(struct rf_task_record *record, const char *folder,
                         const struct rf_monitor_settings *settings,
                         const struct rf_process_tree *tree)
{
    static const char *const roles[] = {
        [RF_ROLE_RANK] = "rank", [RF_ROLE_TASK] = "task", [RF_ROLE_SCRIPT] = "script"};
    struct rf_writer *writer = &record->writer;
    const char *node = getenv("SLURMD_NODENAME");
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, sizeof(host) - 1);
    rf_writer_open(writer, folder, "monitor");
    rf_writer_text(writer, "role", rf_span_of(roles[settings->role]));
    rf_writer_text(writer, "host", rf_span_of(host));
    rf_writer_text(writer, "node", rf_span_of(node ? node : host));
    rf_writer_count(writer, "workers", settings->loads ? settings->workers : 0);
    rf_writer_count(writer, "rank_cpus", settings->rank_cpus);
    announce_groups(record, tree);
    line_file_flush(&writer->file);
}

static void write_sample(struct rf_writer *writer, const struct rf_process_tree *tree, size_t id)
{
    const struct rf_group *group = &tree->groups[id];
    struct rf_usage usage = group->usage;

    if (!tree->knows_waits)
        usage.own.cpu_wait = usage.workers.cpu_wait = NAN;
    line_file_begin(&writer->file, "sample");
    rf_writer_number(writer, "id", (double)id);
    rf_writer_number(writer, "until", rf_wall_time(group->end));
    if (group->quiet_until > group->quiet_from) {
        rf_writer_number(writer, "quiet_from", rf_wall_time(group->quiet_from));
        rf_writer_number(writer, "quiet_until", rf_wall_time(group->quiet_until));
    }
    if (group->paused > group->paused_before)
        rf_writer_number(writer, "paused", group->paused - group->paused_before);
    for (size_t i = 0; i < RF_USAGE_FIELDS; i++) {
        double value = *rf_usage_field(&usage, i);

        /* A process's total is in clock ticks, and can lag behind its threads'. */
        rf_writer_number(writer, rf_usage_fields[i].key, value < 0 ? 0 : value);
    }
}

static void write_exit(struct rf_writer *writer, const struct rf_group *group, size_t id)
{
    int status = group->status;

    line_file_begin(&writer->file, "exit");
    rf_writer_number(writer, "id", (double)id);
    rf_writer_count(writer, "status", WIFEXITED(status) ? (uint32_t)WEXITSTATUS(status) : RF_UNSET);
    rf_writer_count(writer, "signal", WIFEXITED(status) ? RF_UNSET : (uint32_t)WTERMSIG(status));
    rf_writer_count(writer, "stopped", group->was_stopped);
}

static void write_pauses(struct rf_writer *writer, const struct rf_pauses *pauses, size_t first,
                         size_t end)
{
    for (size_t i = first; i < end; i++) {
        line_file_begin(&writer->file, "pause");
        rf_writer_number(writer, "from", rf_wall_time(pauses->items[i].from));
        rf_writer_number(writer, "until", rf_wall_time(pauses->items[i].until));
        rf_writer_number(writer, "seconds", pauses->items[i].seconds);
    }
}

bool rf_task_record_has_news(const struct rf_task_record *record,
                             const struct rf_process_tree *tree)
{
    for (size_t i = 0; i < tree->group_count; i++)
        if (!tree->groups[i].is_alive && !tree->groups[i].is_closed)
            return true;
    return record->groups_announced < tree->group_count;
}

static bool is_due(const struct rf_group *group, size_t id)
{
    double age = group->end - group->start, since = group->end - group->kept;

    if (id == 0 && group->usage.memory < MEMORY_FALL * group->kept_memory)
        return since >= FALL_KEPT_PER_AGE * age;
    return since >= KEPT_PER_AGE * fmax((double)id / RANKS_IN_FULL, 1) * (age - since);
}

/* A rank's memory was the rest's until the rank was known, so the rest has a line at such news. */
static void write_lines_to_keep(struct rf_task_record *record, struct rf_process_tree *tree,
                                bool is_last)
{
    bool has_new_rank = record->groups_announced < tree->group_count;

    announce_groups(record, tree);
    for (size_t i = 0; i < tree->group_count; i++) {
        struct rf_group *group = &tree->groups[i];
        bool ends = is_last || !group->is_alive;

        if (group->is_closed || !(ends || is_due(group, i) || (i == 0 && has_new_rank)))
            continue;
        write_sample(&record->writer, tree, i);
        if (ends && group->status != RF_NO_STATUS)
            write_exit(&record->writer, group, i);
        group->kept = group->end;
        group->kept_memory = group->usage.memory;
        group->is_closed = ends;
    }
}

static void write_tail(struct rf_task_record *record, const struct rf_process_tree *tree,
                       const struct rf_measured_node *node)
{
    const struct rf_pauses *pauses = &node->suspension.pauses;

    for (size_t i = 0; i < tree->group_count; i++)
        if (!tree->groups[i].is_closed && tree->groups[i].end > tree->groups[i].kept)
            write_sample(&record->writer, tree, i);
    rf_measured_node_write(node, &record->writer);
    if (tree->lost_probe) {
        line_file_begin(&record->writer.file, "no_probe");
        rf_writer_text(&record->writer, "cause", rf_span_of(tree->lost_probe));
    }
    if (record->has_step) {
        write_pauses(&record->writer, pauses, record->pauses_kept, pauses->count);
        rf_gpus_write(&node->gpus, &record->writer);
    }
}

void rf_task_record_write(struct rf_task_record *record, struct rf_process_tree *tree,
                          const struct rf_measured_node *node, bool is_last)
{
    const struct rf_pauses *pauses = &node->suspension.pauses;
    struct line_file *file = &record->writer.file;

    record->written = tree->sampled;
    if (!line_file_flush(file)) /* or a full disk would fill the memory too */
        return;
    write_lines_to_keep(record, tree, is_last);
    if (record->has_step && pauses->count > record->pauses_kept + 1) {
        write_pauses(&record->writer, pauses, record->pauses_kept, pauses->count - 1);
        record->pauses_kept = pauses->count - 1;
    }
    if (!is_last && !line_file_flush(file))
        return;
    write_tail(record, tree, node);
    if (is_last)
        line_file_begin(file, "end");
    else if (!line_file_flush_tail(file))
        line_file_drop(file);
}
