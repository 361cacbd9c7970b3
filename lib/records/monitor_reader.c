/* Reads one `monitor` record, which agent/monitor/record.c writes for each task. Each of its groups
 * becomes a draft with the samples that follow it. */
#include <signal.h>
#include <stdlib.h>

#include "lib/base/allocate.h"
#include "lib/records/launch_reader.h"
#include "lib/records/node_reader.h"

/* A launcher that is told to end gives its ranks up to 30 s. */
#define STOPPING_SECONDS 35.0

struct monitor {
    struct rf_launch_reading *launch;
    struct rf_record_file lines;
    struct rf_rank_record common; /* what the first line says of all its ranks */
    char *host;
    bool is_rank, is_script;
    size_t first_draft, first_device, first_node;
};

struct rf_rank_draft rf_rank_draft_make(void)
{
    struct rf_rank_draft draft = {
        .rank = {.rank = RF_UNSET,
                 .world_size = RF_UNSET,
                 .cpus = RF_UNSET,
                 .planned_workers = RF_UNSET,
                 .planned_rank_cpus = RF_UNSET,
                 .ending.time = NAN,
                 .task_ending.time = NAN,
                 .oom_kills = NAN,
                 .oom_limit = NAN,
                 .quiet_from = NAN,
                 .quiet_until = NAN,
                 .startup = NAN,
                 .trained = RF_NO_TRAINING,
                 .last_batch = NAN,
                 .state = {RF_PHASE_NONE, NAN, NAN, NAN, NAN, ""},
                 .exception.time = NAN,
                 .steady_usage_seconds = NAN},
        .first_batch = NAN,
        .last_batch = NAN,
    };

    for (size_t i = 0; i < RF_USAGE_FIELDS; i++)
        *rf_usage_field(&draft.rank.usage, i) = NAN;
    draft.rank.steady_usage = draft.rank.usage;
    return draft;
}

/* Groups are numbered in the order of their lines. */
static void read_group(struct monitor *monitor)
{
    struct rf_launch_reading *launch = monitor->launch;
    const struct rf_record_file *lines = &monitor->lines;
    size_t id = launch->count - monitor->first_draft;
    struct rf_rank_draft *draft;

    if (rf_line_count(lines, "id") != id || isnan(rf_line_amount(lines, "start")))
        return;
    draft = RF_APPEND(launch->drafts, launch->count);
    *draft = rf_rank_draft_make();
    draft->rank = monitor->common;
    draft->is_rest = id == 0 && !monitor->is_rank;
    draft->rank_is_guessed = rf_line_amount(lines, "guessed") > 0;
    draft->pid = rf_line_count(lines, "pid");
    draft->progress_name = rf_format("progress-%s-%u", monitor->host, draft->pid);
    draft->rank.rank = rf_line_count(lines, "rank");
    draft->rank.world_size = rf_line_count(lines, "world_size");
    draft->rank.cpus = rf_line_count(lines, "cpus");
    draft->rank.start = draft->rank.end = rf_line_amount(lines, "start");
    rf_line_copy(lines, "gpu", draft->rank.gpu, sizeof(draft->rank.gpu));
}

static struct rf_rank_draft *draft_of_line(const struct monitor *monitor)
{
    uint32_t id = rf_line_count(&monitor->lines, "id");

    return id < monitor->launch->count - monitor->first_draft
               ? &monitor->launch->drafts[monitor->first_draft + id]
               : NULL;
}

static void read_sample(struct monitor *monitor)
{
    const struct rf_record_file *lines = &monitor->lines;
    struct rf_rank_draft *draft = draft_of_line(monitor);
    double until = rf_line_amount(lines, "until");
    struct rf_sample *sample;

    if (!draft || isnan(until))
        return;
    draft->rank.quiet_from = rf_line_amount(lines, "quiet_from");
    draft->rank.quiet_until = rf_line_amount(lines, "quiet_until");
    draft->rank.end = fmax(draft->rank.end, until); /* the clock may have been set back */
    sample = RF_APPEND(draft->samples, draft->sample_count);
    sample->time = draft->rank.end;
    sample->paused = fmax(rf_line_amount(lines, "paused"), 0);
    for (size_t i = 0; i < RF_USAGE_FIELDS; i++)
        *rf_usage_field(&sample->usage, i) = rf_line_amount(lines, rf_usage_fields[i].key);
}

static void read_exit(struct monitor *monitor)
{
    const struct rf_record_file *lines = &monitor->lines;
    struct rf_rank_draft *draft = draft_of_line(monitor);
    uint32_t status = rf_line_count(lines, "status"), signal = rf_line_count(lines, "signal");

    if (draft && (status <= UINT8_MAX || signal < NSIG))
        draft->rank.ending = (struct rf_process_end){
            .time = draft->rank.end,
            .status = signal < NSIG ? 0 : status,
            .signal = signal < NSIG ? signal : 0,
            .was_stopped = rf_line_amount(lines, "stopped") > 0 || status == RF_TIMED_OUT ||
                           (monitor->launch->was_cancelled && rf_line_count(lines, "id") == 0),
        };
}

static void read_line(struct monitor *monitor)
{
    struct rf_launch_reading *launch = monitor->launch;
    const struct rf_record_file *lines = &monitor->lines;

    if (rf_line_is(lines, "sample")) {
        read_sample(monitor);
    } else if (rf_line_is(lines, "gpu")) {
        rf_device_line_read(launch->records, monitor->first_device, lines, monitor->common.node,
                            monitor->is_script);
    } else if (rf_line_is(lines, "group")) {
        read_group(monitor);
    } else if (rf_line_is(lines, "exit")) {
        read_exit(monitor);
    } else if (rf_line_is(lines, "pause")) {
        rf_pauses_add(&launch->pauses, (struct rf_pause){rf_line_amount(lines, "from"),
                                                         rf_line_amount(lines, "until"),
                                                         rf_line_amount(lines, "seconds")});
    } else if (rf_line_is(lines, "no_probe")) {
        rf_lost_probe_line_read(launch, lines);
    } else if (rf_line_is(lines, "node")) {
        rf_node_line_read(launch->records, monitor->first_node, lines, monitor->common.node);
        monitor->common.oom_kills = rf_line_amount(lines, "step_oom_kills");
        monitor->common.oom_limit = rf_line_amount(lines, "step_memory_limit");
    }
}

/* The first draft is the task's. */
static void complete_drafts(struct monitor *monitor, bool has_ended)
{
    struct rf_launch_reading *launch = monitor->launch;

    for (size_t i = monitor->first_draft; i < launch->count; i++) {
        const struct rf_rank_record *task = &launch->drafts[monitor->first_draft].rank;
        struct rf_rank_record *rank = &launch->drafts[i].rank;

        /* A launcher's rank that has ended is missing from the latest sample. */
        rank->is_open = !has_ended && isnan(rank->ending.time) && rank->end >= task->end - 0.01;
        rank->task_ending = task->ending;
        rank->ending.was_stopped |=
            task->ending.was_stopped && rank->ending.time > task->ending.time - STOPPING_SECONDS;
        rank->oom_kills = monitor->common.oom_kills;
        rank->oom_limit = monitor->common.oom_limit;
    }
}

void rf_monitor_file_read(struct rf_launch_reading *launch, const char *name)
{
    struct monitor monitor = {
        launch, .common = rf_rank_draft_make().rank, .first_draft = launch->count,
        .first_device = launch->records->device_count, .first_node = launch->records->node_count};
    struct rf_record_file *lines = &monitor.lines;
    bool has_ended = false;
    struct rf_span role;

    if (!rf_record_file_open(lines, launch->folder, name, &launch->records->warnings))
        return;
    role = rf_span_of(rf_json_text(lines->line, "role"));
    monitor.is_rank = rf_span_is(role, "rank");
    monitor.is_script = rf_span_is(role, "script");
    monitor.host = rf_line_text(lines, "host", "");
    monitor.common.planned_workers = rf_line_count(lines, "workers");
    monitor.common.planned_rank_cpus = rf_line_count(lines, "rank_cpus");
    rf_line_copy(lines, "node", monitor.common.node, sizeof(monitor.common.node));
    while (rf_record_file_next(lines)) {
        read_line(&monitor);
        has_ended |= rf_line_is(lines, "end");
    }
    complete_drafts(&monitor, has_ended);
    launch->is_script |= monitor.is_script;
    free(monitor.host);
    rf_record_file_close(lines);
}

static size_t samples_until(const struct rf_rank_draft *draft, double time)
{
    size_t count = 0;

    while (count < draft->sample_count && draft->samples[count].time <= time)
        count++;
    return count;
}

void rf_rank_draft_sum_up(struct rf_rank_draft *draft)
{
    struct rf_rank_record *rank = &draft->rank;
    struct rf_sample birth = {.time = rank->start}, *from = &birth, *to;
    size_t before = samples_until(draft, fmax(draft->first_batch, rank->loader.settled_at));
    size_t until_end = samples_until(draft, draft->last_batch);
    double seconds;

    if (!draft->sample_count)
        return;
    to = &draft->samples[draft->sample_count - 1];
    rank->usage = to->usage;
    rank->holds_from = draft->samples[0].time;
    rank->holds_until =
        fmax(draft->last_batch, (to->usage.memory == 0 && to > draft->samples ? to - 1 : to)->time);
    for (size_t i = 0; draft->is_rest && i < draft->sample_count; i++)
        *RF_APPEND(rank->levels, rank->level_count) =
            (struct rf_memory_level){draft->samples[i].time, draft->samples[i].usage.memory};
    /* The samples just inside the steady state; if there are no two, those around it. */
    if (until_end >= before + 2) {
        from = &draft->samples[before];
        to = &draft->samples[until_end - 1];
    } else if (!isnan(draft->last_batch)) {
        from = before ? &draft->samples[before - 1] : from;
        to = until_end < draft->sample_count ? &draft->samples[until_end] : to;
    }
    seconds = to->time - from->time - fmax(to->paused - from->paused, 0);
    if (!(seconds > 0))
        return;
    rank->steady_usage_seconds = seconds;
    for (size_t i = 0; i < RF_USAGE_FIELDS; i++) {
        double increase = *rf_usage_field(&to->usage, i) - *rf_usage_field(&from->usage, i);

        *rf_usage_field(&rank->steady_usage, i) = increase < 0 ? 0 : increase;
    }
}
