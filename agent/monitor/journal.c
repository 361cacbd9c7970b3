#include "agent/monitor/journal.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"

static double wall_time(double since_boot)
{
    return since_boot + rf_now() - rf_seconds_on(CLOCK_BOOTTIME);
}

static void announce_groups(struct rf_journal *journal, const struct rf_process_tree *tree)
{
    struct rf_writer *writer = &journal->writer;

    for (; journal->groups_announced < tree->group_count; journal->groups_announced++) {
        const struct rf_group *group = &tree->groups[journal->groups_announced];

        line_file_begin(&writer->file, "group");
        rf_writer_number(writer, "id", (double)journal->groups_announced);
        rf_writer_count(writer, "rank", group->place.rank);
        rf_writer_count(writer, "world_size", group->place.world_size);
        rf_writer_text(writer, "gpu", rf_span_of(group->place.gpu[0] ? group->place.gpu : NULL));
        rf_writer_count(writer, "pid", (uint32_t)group->pid);
        rf_writer_count(writer, "cpus", group->cpus ? group->cpus : RF_UNSET);
        rf_writer_number(writer, "start", wall_time(group->start));
    }
}

void rf_journal_open(struct rf_journal *journal, const char *folder,
                     const struct rf_monitor_settings *watch, const struct rf_process_tree *tree)
{
    static const char *const roles[] = {
        [RF_ROLE_RANK] = "rank", [RF_ROLE_TASK] = "task", [RF_ROLE_SCRIPT] = "script"};
    struct rf_writer *writer = &journal->writer;
    const char *node = getenv("SLURMD_NODENAME");
    char host[HOST_NAME_MAX + 1] = "";

    journal->groups_announced = 0;
    journal->written = 0;
    gethostname(host, sizeof(host) - 1);
    rf_writer_open(writer, folder, "monitor");
    rf_writer_text(writer, "role", rf_span_of(roles[watch->role]));
    rf_writer_text(writer, "host", rf_span_of(host));
    rf_writer_text(writer, "node", rf_span_of(node ? node : host));
    rf_writer_count(writer, "workers", watch->loads ? watch->workers : 0);
    rf_writer_count(writer, "rank_cpus", watch->rank_cpus);
    announce_groups(journal, tree);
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

void rf_journal_write(struct rf_journal *journal, const struct rf_process_tree *tree,
                      const struct rf_gpu_watches *gpus, bool is_last)
{
    if (!line_file_flush(&journal->writer.file)) /* or a full disk would fill the memory too */
        return;
    announce_groups(journal, tree);
    for (size_t i = 0; i < tree->group_count; i++)
        if (tree->groups[i].end > journal->written)
            write_sample(&journal->writer, tree, i);
    rf_gpus_write(gpus, &journal->writer);
    if (is_last)
        line_file_begin(&journal->writer.file, "end");
    line_file_flush(&journal->writer.file);
    journal->written = tree->sampled;
}
