/* rankfit prune: removes the caller's old records, and says what it has removed and kept. */
#include <math.h>
#include <stdio.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "lib/base/arithmetic.h"
#include "lib/base/clock.h"
#include "lib/report/figures.h"
#include "lib/report/summary/pruning.h"

enum {
    FLAG_OLDER_THAN,
    FLAG_DRY_RUN
};

static const struct rf_flag_entry flags[] = {
    [FLAG_OLDER_THAN] = {"older-than", 0, "AGE", "hours, days or weeks: 12h, 30d or 8w"},
    [FLAG_DRY_RUN] = {"dry-run", 0, NULL, "list the jobs, and remove nothing"},
};

static const struct rf_syntax syntax = {
    .usage = "rankfit prune --older-than AGE [--dry-run]\n\n"
             "Removes the records of your jobs that ended longer ago than AGE. Each keeps its\n"
             "summary, so its report, the totals and --dp-workers=auto go on working.",
    .flags = flags,
    .flag_count = RF_COUNT_OF(flags),
};

static void print_result(const struct rf_pruning *pruning, bool is_dry_run)
{
    static const char *const reasons[RF_PRUNING_OUTCOMES] = {
        [RF_KEPT_RUNNING] = "still running, or waiting to run again",
        [RF_KEPT_UNKNOWN] = "Slurm does not answer whether they are over",
        [RF_KEPT_FOR_SEARCH] = "a search's report needs them",
        [RF_KEPT_ELSEWHERE] = "they are in ~/.local/state; unset XDG_STATE_HOME to prune there",
    };
    size_t count = pruning->jobs[RF_PRUNED];

    for (size_t i = 0; is_dry_run && i < pruning->pruned.count; i++)
        puts(rf_message_of("%s", pruning->pruned.items[i]).text);
    if (count)
        printf("%s the records of %zu job%s, %s; the summaries stay\n",
               is_dry_run ? "would remove" : "removed", count, rf_plural(count),
               rf_figure_bytes((double)pruning->bytes).text);
    else
        puts(is_dry_run ? "would remove nothing" : "removed nothing");
    for (int i = RF_PRUNED + 1; i < RF_PRUNING_OUTCOMES; i++)
        if (pruning->jobs[i])
            printf("kept the records of %zu job%s: %s\n", pruning->jobs[i],
                   rf_plural(pruning->jobs[i]), reasons[i]);
    fflush(stdout);
}

int rf_prune_command(int argc, char **argv)
{
    struct rf_arguments arguments;
    struct rf_pruning pruning;
    const char *age;
    int status;

    if (!rf_arguments_parse(&syntax, argc, argv, &arguments, &status))
        return status;
    age = arguments.flags[FLAG_OLDER_THAN];
    if (!age)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "no age; use rankfit prune --older-than 30d");
    if (isnan(rf_age_read(age)))
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "--older-than=%.60s is no age; give whole hours, days or weeks, as 12h, 30d "
                       "or 8w",
                       age);
    pruning = rf_prune(rf_now() - rf_age_read(age), arguments.flags[FLAG_DRY_RUN] != NULL);
    print_result(&pruning, arguments.flags[FLAG_DRY_RUN] != NULL);
    for (size_t i = 0; i < pruning.failures.count; i++)
        rf_say("error: %s", pruning.failures.items[i]);
    status = pruning.failures.count ? RF_EXIT_FAILED : RF_EXIT_DONE;
    rf_pruning_clear(&pruning);
    return status;
}
