/* `rankfit report`: its options, and which of them go together. report_job.c shows one job, search
 * or log, and report_totals.c the totals of many jobs. */
#include "cli/commands.h"
#include "cli/report_flags.h"
#include "cli/say.h"
#include "lib/base/arithmetic.h"

static const struct rf_flag_entry flags[] = {
    [FLAG_JSON] = {"json", 0, NULL, "print every figure as JSON"},
    [FLAG_HTML] = {"html", 0, "FILE", "write a page that needs no other file; - for the output"},
    [FLAG_MIN_DUTY] = {"min-duty", 0, "DUTY",
                       "exit with 1 unless duty reaches this, as 0.5 or 50%"},
    [FLAG_WATCH] = {"watch", 0, NULL, "follow a job that runs or waits, until it ends"},
    [FLAG_ALL] = {"all", 0, NULL, "the totals of all jobs: who lost GPU-hours, and why"},
    [FLAG_SINCE] = {"since", 0, "DATE", "with --all: from YYYY-MM-DD[THH:MM], today, 12h, 7d, 8w"},
    [FLAG_BY] = {"by", 0, RF_GROUPINGS, "with --all: only that table, with every row"},
    [FLAG_CSV] = {"csv", 0, NULL, "with --all: print CSV"},
    [FLAG_PROMETHEUS] = {"prometheus", 0, NULL, "with --all: print metrics for node_exporter"},
};

static const struct rf_syntax syntax = {
    .usage = "rankfit report [options] [JOBID | FOLDER | FILE]\n\n"
             "Shows where the GPU time went, and what to submit next: for a job, a search's\n"
             "folder or a training log. By default, for your last job or run.",
    .most_operands = 1,
    .flags = flags,
    .flag_count = RF_COUNT_OF(flags),
};

static const int for_one_job[] = {FLAG_MIN_DUTY};
static const int for_totals[] = {FLAG_SINCE, FLAG_BY, FLAG_CSV, FLAG_PROMETHEUS};

/* The name of the first of these options that is given, or NULL. */
static const char *first_given(const struct rf_arguments *arguments, const int *among, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (arguments->flags[among[i]])
            return flags[among[i]].name;
    return NULL;
}

static int watch(const struct rf_arguments *arguments)
{
    for (size_t i = 0; i < RF_COUNT_OF(flags); i++)
        if (i != FLAG_WATCH && arguments->flags[i])
            return RF_QUIT(RF_EXIT_BAD_INPUT,
                           "--watch shows one job as text; leave out either it or --%s",
                           flags[i].name);
    return rf_report_watch(arguments);
}

int rf_report_command(int argc, char **argv)
{
    struct rf_arguments arguments;
    const char *misplaced;
    int status;

    if (!rf_arguments_parse(&syntax, argc, argv, &arguments, &status))
        return status;
    if (arguments.flags[FLAG_WATCH])
        return watch(&arguments);
    if (!arguments.flags[FLAG_ALL]) {
        misplaced = first_given(&arguments, for_totals, RF_COUNT_OF(for_totals));
        return misplaced ? RF_QUIT(RF_EXIT_BAD_INPUT, "--%s must go with --all", misplaced)
                         : rf_report_job(&arguments);
    }
    if (arguments.operands[0])
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "--all sums up every job and takes only options; leave out either it or "
                       "'%.60s'",
                       arguments.operands[0]);
    misplaced = first_given(&arguments, for_one_job, RF_COUNT_OF(for_one_job));
    return misplaced ? RF_QUIT(RF_EXIT_BAD_INPUT,
                               "--%s is for one job; leave out either it or --all", misplaced)
                     : rf_report_totals(&arguments);
}
