#include "agent/monitor/record.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"

static double wall_time(double since_boot)
{
    return since_boot + rf_now() - rf_seconds_on(CLOCK_BOOTTIME);
}

static void announce_groups(struct rf_task_record *record, const struct rf_process_tree *tree)
{
    struct rf_writer *writer = &record->writer;

    for (; record->groups_announced < tree->group_count; record->groups_announced++) {
        const struct rf_group *group = &tree->groups[record->groups_announced];

        line_file_begin(&writer->file, "group");
        rf_writer_number(writer, "id", (double)record->groups_announced);
        rf_writer_count(writer, "rank", group->place.rank);
        rf_writer_count(writer, "world_size", group->place.world_size);
        rf_writer_text(writer, "gpu", rf_span_of(group->place.gpu[0] ? group->place.gpu : NULL));
        rf_writer_count(writer, "pid", (uint32_t)group->pid);
        rf_writer_count(writer, "cpus", group->cpus ? group->cpus : RF_UNSET);
        rf_writer_number(writer, "start", wall_time(group->start));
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

    record->groups_announced = 0;
    record->written = 0;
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
    struct rf_usage usage = tree->groups[id].usage;

    if (!tree->knows_waits)
        usage.own.cpu_wait = usage.workers.cpu_wait = NAN;
    line_file_begin(&writer->file, "sample");
    rf_writer_number(writer, "id", (double)id);
    rf_writer_number(writer, "until", wall_time(tree->groups[id].end));
    for (size_t i = 0; i < RF_USAGE_FIELDS; i++) {
        double value = *rf_usage_field(&usage, i);

        /* A process's total is in clock ticks, and can lag behind its threads'. */
        rf_writer_number(writer, rf_usage_fields[i].key, value < 0 ? 0 : value);
    }
}

void rf_task_record_write(struct rf_task_record *record, const struct rf_process_tree *tree,
                          const struct rf_gpus_seen *gpus, bool is_last)
{
    if (!line_file_flush(&record->writer.file)) /* or a full disk would fill the memory too */
        return;
    announce_groups(record, tree);
    for (size_t i = 0; i < tree->group_count; i++)
        if (tree->groups[i].end > record->written)
            write_sample(&record->writer, tree, i);
    if (gpus)
        rf_gpus_write(gpus, &record->writer);
    if (is_last)
        line_file_begin(&record->writer.file, "end");
    line_file_flush(&record->writer.file);
    record->written = tree->sampled;
}
