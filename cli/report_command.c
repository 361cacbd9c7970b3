/* `rankfit report`: the report of one job, search or log, or with --all the totals of many jobs. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "lib/base/arithmetic.h"
#include "lib/records/job_list.h"
#include "lib/records/job_record.h"
#include "lib/report/html.h"
#include "lib/report/learning.h"
#include "lib/report/lookup.h"
#include "lib/report/terminal.h"
#include "lib/report/totals.h"
#include "lib/search/record_links.h"
#include "planner/request/replies.h"

enum {
    FLAG_JSON,
    FLAG_HTML,
    FLAG_MIN_DUTY,
    FLAG_ALL,
    FLAG_SINCE,
    FLAG_CSV
};

static const struct rf_flag_entry flags[] = {
    [FLAG_JSON] = {"json", 0, NULL, "print every figure as JSON"},
    [FLAG_HTML] = {"html", 0, "FILE", "write a page that needs no other file; - for the output"},
    [FLAG_MIN_DUTY] = {"min-duty", 0, "DUTY",
                       "exit with 1 unless duty reaches this, as 0.5 or 50%"},
    [FLAG_ALL] = {"all", 0, NULL, "GPU-hours lost to waiting for data, by user and partition"},
    [FLAG_SINCE] = {"since", 0, "DATE", "with --all: from YYYY-MM-DD[THH:MM], today, or 7d ago"},
    [FLAG_CSV] = {"csv", 0, NULL, "with --all: print CSV"},
};

static const struct rf_syntax syntax = {
    .usage = "rankfit report [options] [JOBID | FOLDER | FILE]\n\n"
             "Shows where the GPU time went, and what to submit next: for a job, a search's\n"
             "folder or a training log. By default, for your last job or run.",
    .most_operands = 1,
    .flags = flags,
    .flag_count = RF_COUNT_OF(flags),
};

/* The date is in local time. NAN if it is no date. */
static double read_date(const char *text)
{
    static const char *const forms[] = {"%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S",
                                        "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"};
    struct rf_span span = rf_span_trim(rf_span_of(text));
    time_t now = time(NULL);
    struct tm parts;
    uint32_t days;

    if (span.length && span.at[span.length - 1] == 'd' &&
        rf_span_to_count((struct rf_span){span.at, span.length - 1}, 36500, &days))
        return (double)now - days * 86400.0;
    if (rf_span_to_choice(span, "today|yesterday", &days) && localtime_r(&now, &parts))
        return (double)mktime(&(struct tm){.tm_year = parts.tm_year,
                                           .tm_mon = parts.tm_mon,
                                           .tm_mday = parts.tm_mday - (int)days,
                                           .tm_isdst = -1});
    for (size_t i = 0; i < RF_COUNT_OF(forms); i++) {
        parts = (struct tm){.tm_isdst = -1};
        if (strptime(span.at, forms[i], &parts) == span.at + span.length) {
            int day = parts.tm_mday;
            time_t date = mktime(&parts); /* it would carry 30 February into March */

            return parts.tm_mday == day && parts.tm_year >= 70 ? (double)date : NAN;
        }
    }
    return NAN;
}

static int report_all(const struct rf_arguments *arguments)
{
    const char *const *given = arguments->flags;
    double since = given[FLAG_SINCE] ? read_date(given[FLAG_SINCE]) : 0;
    struct rf_totals totals;

    if (arguments->operands[0] || given[FLAG_HTML] || given[FLAG_MIN_DUTY] ||
        (given[FLAG_CSV] && given[FLAG_JSON]))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "--all takes only --since, and --csv or --json");
    if (isnan(since))
        return RF_QUIT(
            RF_EXIT_BAD_INPUT,
            "--since=%.60s is no date; write it as 2026-01-31, 2026-01-31T08:00, today or 7d",
            given[FLAG_SINCE]);
    totals = rf_totals_collect(since);
    if (given[FLAG_JSON])
        rf_json_print(rf_totals_json(&totals), stdout);
    else
        (given[FLAG_CSV] ? rf_totals_write_csv : rf_totals_write_table)(&totals, stdout);
    fflush(stdout);
    if (totals.is_partial)
        rf_say("other users' reports are left out; the group of ReportDir may read them");
    rf_totals_clear(&totals);
    return RF_EXIT_DONE;
}

/* NAN unless it is from 0 to 1. */
static double read_duty(const char *text)
{
    char *end;
    double duty = strtod(text, &end);

    if (end != text && strcmp(end, "%") == 0)
        duty /= 100;
    else if (end == text || *end)
        return NAN;
    return duty >= 0 && duty <= 1 ? duty : NAN;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;

    return one && other && stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* With --html's value left out, the log that follows it would be overwritten. */
static bool would_lose_a_log(const char *page, const char *named)
{
    const char *ending = strrchr(basename(page), '.');
    uint32_t unused;

    return is_same_file(page, named) ||
           (ending &&
            rf_span_to_choice(rf_span_of(ending + 1), "csv|tsv|jsonl|json|log|txt", &unused) &&
            is_same_file(page, page));
}

static int write_page(json_object *report, const char *path)
{
    FILE *out = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");

    if (out)
        rf_report_write_html(report, out);
    if (!out || (out != stdout && (ferror(out) | fclose(out)) != 0))
        return RF_QUIT(RF_EXIT_FAILED, "cannot write %.300s: %s", path, strerror(errno));
    if (out != stdout)
        rf_say("wrote %s", path);
    return RF_EXIT_DONE;
}

static int check_duty(json_object *report, double least)
{
    double duty = rf_json_number(report, "duty");

    fflush(stdout);
    if (isnan(duty))
        return RF_QUIT(RF_EXIT_FAILED, "--min-duty needs a duty, and none was measured; wrap the "
                                       "loader in rankfit.progress()");
    return duty >= least ? RF_EXIT_DONE
                         : RF_QUIT(RF_EXIT_FAILED, "duty %.4g is below --min-duty=%g", duty, least);
}

static int report_one(const struct rf_arguments *arguments)
{
    const char *const *given = arguments->flags;
    double least = given[FLAG_MIN_DUTY] ? read_duty(given[FLAG_MIN_DUTY]) : 0;
    int status = RF_EXIT_DONE;
    struct rf_message error;
    json_object *report;

    if (given[FLAG_SINCE] || given[FLAG_CSV])
        return RF_QUIT(RF_EXIT_BAD_INPUT, "--since and --csv go with --all");
    if (isnan(least))
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "--min-duty=%.60s is not valid; give a fraction such as 0.5, or 50%%",
                       given[FLAG_MIN_DUTY]);
    if (given[FLAG_HTML] && would_lose_a_log(given[FLAG_HTML], arguments->operands[0]))
        return RF_QUIT(
            RF_EXIT_BAD_INPUT,
            "--html would overwrite %.200s; name the page after it, as in --html report.html",
            given[FLAG_HTML]);
    report = rf_report_find(arguments->operands[0], rf_search_read_records, &error);
    if (!report)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    if (given[FLAG_HTML])
        status = write_page(report, given[FLAG_HTML]);
    if (given[FLAG_JSON])
        rf_json_print(json_object_get(report), stdout);
    else if (!given[FLAG_HTML])
        rf_report_write_text(report, stdout);
    if (status == RF_EXIT_DONE && given[FLAG_MIN_DUTY])
        status = check_duty(report, least);
    json_object_put(report);
    return status;
}

int rf_report_command(int argc, char **argv)
{
    struct rf_arguments arguments;
    int status;

    if (!rf_arguments_parse(&syntax, argc, argv, &arguments, &status))
        return status;
    return arguments.flags[FLAG_ALL] ? report_all(&arguments) : report_one(&arguments);
}

void rf_report_summarise(const char *folder)
{
    struct rf_message unused;
    json_object *report = rf_report_of_folder(folder, rf_search_read_records, &unused);

    rf_report_summary(report, rf_search_is_in(folder) ? folder : NULL, rf_say);
    json_object_put(report);
}

/* close-report JOBID summary|quiet */
int rf_close_report_command(int argc, char **argv)
{
    /* The monitor gives no version, as it is of the same release as the command beside it. */
    const char *version = getenv(RF_PROTOCOL_VARIABLE);
    struct rf_message error;
    uint32_t id;
    struct rf_path folder;

    if (version && !rf_protocol_check(version, &error))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    if (argc != 3 || !rf_span_to_count(rf_span_of(argv[1]), UINT32_MAX, &id))
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "close-report is for rankfit's own use; see rankfit report");
    folder = rf_job_folder_find(id, NULL);
    if (folder.text[0])
        rf_end_record_write(folder.text);
    if (folder.text[0] && strcmp(argv[2], "summary") == 0)
        rf_report_summarise(folder.text);
    return RF_EXIT_DONE;
}

int rf_learn_workers_command(int argc, char **argv)
{
    struct rf_message error;
    struct rf_learned learned;

    (void)argc, (void)argv;
    if (!rf_protocol_check(getenv(RF_PROTOCOL_VARIABLE), &error))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    learned = rf_learned_workers();
    puts(rf_reply_of(&rf_learned_format, &learned).text);
    return RF_EXIT_DONE;
}
