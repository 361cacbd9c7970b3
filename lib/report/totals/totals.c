#include "lib/report/totals/totals.h"

#include <string.h>
#include <time.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

enum {
    MOST_USERS_NAMED = 5
};

static int compare_names(const struct rf_counted_job *a, const struct rf_counted_job *b,
                         unsigned grouping)
{
    int order = grouping & RF_BY_USER ? strcmp(a->user, b->user) : 0;

    if (!order && grouping & RF_BY_PARTITION)
        order = strcmp(a->partition, b->partition);
    if (!order && grouping & RF_BY_DIAGNOSIS)
        order = strcmp(a->diagnosis, b->diagnosis);
    if (!order && grouping & RF_BY_JOB)
        order = a->id != b->id ? RF_COMPARE(a->id, b->id) : RF_COMPARE(a, b);
    return order;
}

/* Within a group, the jobs of one diagnosis come together too. */
static int by_group(const void *left, const void *right, void *grouping)
{
    const struct rf_counted_job *const *a = left, *const *b = right;
    int order = compare_names(*a, *b, *(unsigned *)grouping);

    return order ? order : compare_names(*a, *b, RF_BY_DIAGNOSIS);
}

static int larger_first(double a, double b)
{
    return RF_COMPARE(fmax(b, -1), fmax(a, -1));
}

static int most_lost_first(const void *left, const void *right, void *context)
{
    const struct rf_total *a = left, *b = right;
    unsigned grouping = *(unsigned *)context;
    int order = grouping == (RF_BY_USER | RF_BY_PARTITION)
                    ? larger_first(a->ledger.steady.data, b->ledger.steady.data)
                    : larger_first(a->lost_seconds, b->lost_seconds);

    return order ? order : compare_names(a->job, b->job, grouping);
}

static struct rf_total total_of_none(void)
{
    return (struct rf_total){.ledger = rf_ledger_empty(), .lost_seconds = NAN, .joules = NAN};
}

static void add_job(struct rf_total *total, const struct rf_counted_job *job)
{
    total->job = job;
    total->jobs++;
    total->running += job->state == RF_JOB_RUNNING;
    rf_ledger_add(&total->ledger, &job->ledger);
    total->lost_seconds = rf_sum(total->lost_seconds, job->lost_seconds);
    total->jobs_with_lost += !isnan(job->lost_seconds);
    total->jobs_with_idle += !isnan(job->ledger.parts[RF_PART_IDLE]);
    total->joules = rf_sum(total->joules, job->joules);
    total->metered_jobs += !isnan(job->joules);
    total->metered_seconds += isnan(job->joules) ? 0 : job->ledger.total;
}

struct rf_totals rf_totals_by(const struct rf_counted_jobs *jobs, unsigned grouping)
{
    const struct rf_counted_job **sorted = rf_allocate(jobs->count, sizeof(void *));
    struct rf_totals totals = {rf_allocate(jobs->count, sizeof(*totals.rows)), 0};
    struct rf_total *row = NULL;
    double of_diagnosis = 0, of_costliest = 0;

    for (size_t i = 0; i < jobs->count; i++)
        sorted[i] = &jobs->items[i];
    qsort_r(sorted, jobs->count, sizeof(void *), by_group, &grouping);
    for (size_t i = 0; i < jobs->count; i++) {
        if (!row || compare_names(sorted[i - 1], sorted[i], grouping)) {
            row = &totals.rows[totals.count++];
            *row = total_of_none();
            of_diagnosis = of_costliest = 0;
        } else if (compare_names(sorted[i - 1], sorted[i], RF_BY_DIAGNOSIS)) {
            of_diagnosis = 0;
        }
        add_job(row, sorted[i]);
        of_diagnosis = rf_sum(of_diagnosis, sorted[i]->lost_seconds);
        if (of_diagnosis > of_costliest) {
            of_costliest = of_diagnosis;
            row->costliest = sorted[i]->diagnosis;
        }
    }
    qsort_r(totals.rows, totals.count, sizeof(*totals.rows), most_lost_first, &grouping);
    free(sorted);
    return totals;
}

struct rf_total rf_total_of_all(const struct rf_counted_jobs *jobs)
{
    struct rf_totals totals = rf_totals_by(jobs, 0);
    struct rf_total all = totals.count ? totals.rows[0] : total_of_none();

    free(totals.rows);
    return all;
}

const char *const rf_total_figure_keys[RF_TOTAL_FIGURES] = {
    [RF_TOTAL_GPU_HOURS] = "gpu_hours",
    [RF_TOTAL_MEASURED_HOURS] = "measured_gpu_hours",
    [RF_TOTAL_DATA_HOURS] = "data_gpu_hours",
    [RF_TOTAL_DATA_SHARE] = "data_share",
    [RF_TOTAL_LOST_HOURS] = "lost_gpu_hours",
    [RF_TOTAL_IDLE_HOURS] = "idle_gpu_hours",
    [RF_TOTAL_KWH] = "energy_kwh",
    [RF_TOTAL_METERED_KWH] = "metered_kwh",
    [RF_TOTAL_METERED_HOURS] = "metered_gpu_hours",
};

struct rf_total_figures rf_total_figures(const struct rf_total *total)
{
    const struct rf_ledger *ledger = &total->ledger;
    double measured = rf_split_seconds(&ledger->steady), kwh = total->joules / 3.6e6;

    return (struct rf_total_figures){{
        [RF_TOTAL_GPU_HOURS] = ledger->total / 3600,
        [RF_TOTAL_MEASURED_HOURS] = fmax(measured, 0) / 3600,
        [RF_TOTAL_DATA_HOURS] = ledger->steady.data / 3600,
        [RF_TOTAL_DATA_SHARE] = ledger->steady.data / measured,
        [RF_TOTAL_LOST_HOURS] = total->lost_seconds / 3600,
        [RF_TOTAL_IDLE_HOURS] = ledger->parts[RF_PART_IDLE] / 3600,
        [RF_TOTAL_KWH] = total->metered_jobs == total->jobs ? kwh : NAN,
        [RF_TOTAL_METERED_KWH] = kwh,
        [RF_TOTAL_METERED_HOURS] = total->metered_seconds / 3600,
    }};
}

struct rf_strings rf_totals_warnings(const struct rf_counted_jobs *jobs)
{
    struct rf_strings warnings = {0};

    if (jobs->unreadable)
        rf_strings_add_copy(&warnings, "other users' reports are left out; the group of ReportDir "
                                       "may read them");
    for (size_t i = 0; i < jobs->left_out_count && i < MOST_USERS_NAMED; i++) {
        const struct rf_left_out *user = &jobs->left_out[i];

        if (user->impossible)
            rf_strings_add(&warnings,
                           rf_format("left out %zu job%s of %s, with figures that no job can have",
                                     user->impossible, rf_plural(user->impossible), user->user));
        if (user->unfinished)
            rf_strings_add(
                &warnings,
                rf_format("left out %zu job%s of %s, whose records take too much time or "
                          "memory to read; they get summaries when that user runs "
                          "`rankfit report --all`",
                          user->unfinished, rf_plural(user->unfinished), user->user));
    }
    if (jobs->left_out_count > MOST_USERS_NAMED)
        rf_strings_add(&warnings, rf_format("left out jobs of %zu users in all; --prometheus names "
                                            "each of them",
                                            jobs->left_out_count));
    return warnings;
}

struct rf_message rf_totals_period(const struct rf_counted_jobs *jobs, const struct rf_total *all)
{
    struct rf_text text = RF_TEXT(sizeof(struct rf_message));
    time_t since = (time_t)jobs->since;
    struct tm parts;
    char date[64];

    if (since > 0 && localtime_r(&since, &parts) && strftime(date, sizeof(date), "%F %R", &parts))
        rf_text_add(&text, "Only jobs that began since %s count, each of them whole.", date);
    else
        rf_text_add(&text, "Every job whose records or summary are kept counts.");
    if (all->running == 1)
        rf_text_add(&text, " One still runs, and counts up to its latest record.");
    else if (all->running)
        rf_text_add(&text, " %zu still run, and count up to their latest records.", all->running);
    return rf_message_of("%s", text.data);
}
