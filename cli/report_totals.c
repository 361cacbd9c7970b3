/* `rankfit report --all`: the totals of many jobs. */
#include <math.h>
#include <time.h>

#include "cli/report_flags.h"
#include "cli/report_page.h"
#include "cli/say.h"
#include "lib/base/arithmetic.h"
#include "lib/report/totals/views.h"

/* The date is in local time. NAN if it is no date. */
static double read_date(const char *text)
{
    static const char *const forms[] = {"%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S",
                                        "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"};
    struct rf_span span = rf_span_trim(rf_span_of(text));
    time_t now = time(NULL);
    struct tm parts;
    uint32_t days;

    if (!isnan(rf_age_read(text)))
        return fmax((double)now - rf_age_read(text), 0);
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

/* The page names users' jobs, which only the admins could see so far. So a new one is private. */
static int write_page(const struct rf_counted_jobs *jobs, const char *path)
{
    FILE *out = rf_page_open(path, 0600);

    if (out)
        rf_totals_write_html(jobs, out);
    return rf_page_close(out, path);
}

static int show(const struct rf_counted_jobs *jobs, const char *const *given, unsigned grouping)
{
    struct rf_strings warnings = rf_totals_warnings(jobs);
    int status = RF_EXIT_DONE;

    if (given[FLAG_HTML])
        status = write_page(jobs, given[FLAG_HTML]);
    else if (given[FLAG_PROMETHEUS])
        rf_totals_write_prometheus(jobs, stdout);
    else if (given[FLAG_JSON])
        rf_json_print(rf_totals_json(jobs, grouping), stdout);
    else
        (given[FLAG_CSV] ? rf_totals_write_csv : rf_totals_write_text)(jobs, grouping, stdout);
    fflush(stdout);
    for (size_t i = 0; i < warnings.count; i++)
        rf_say("%s", warnings.items[i]);
    rf_strings_clear(&warnings);
    return status;
}

int rf_report_totals(const struct rf_arguments *arguments)
{
    static const unsigned groupings[] = {RF_BY_USER, RF_BY_PARTITION, RF_BY_DIAGNOSIS, RF_BY_JOB};
    const char *const *given = arguments->flags;
    double since = given[FLAG_SINCE] ? read_date(given[FLAG_SINCE]) : 0;
    struct rf_counted_jobs jobs;
    struct rf_message error;
    uint32_t by = 0;
    int status;

    if (!!given[FLAG_JSON] + !!given[FLAG_CSV] + !!given[FLAG_HTML] + !!given[FLAG_PROMETHEUS] > 1)
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "--all takes only one of --json, --csv, --html and --prometheus");
    if (given[FLAG_BY] && (given[FLAG_HTML] || given[FLAG_PROMETHEUS]))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "--%s has no tables to choose from; leave out --by",
                       given[FLAG_HTML] ? "html" : "prometheus");
    if (given[FLAG_BY] && !rf_span_to_choice(rf_span_of(given[FLAG_BY]), RF_GROUPINGS, &by))
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "--by=%.60s is not valid; give user, partition, cause or job",
                       given[FLAG_BY]);
    if (isnan(since))
        return RF_QUIT(
            RF_EXIT_BAD_INPUT,
            "--since=%.60s is no date; write it as 2026-01-31, 2026-01-31T08:00, today, 12h or 7d",
            given[FLAG_SINCE]);
    if (given[FLAG_HTML] && !rf_page_path_check(given[FLAG_HTML], NULL))
        return RF_EXIT_BAD_INPUT;
    if (!rf_counted_jobs_find(since, &jobs, &error))
        return RF_QUIT(RF_EXIT_FAILED, "%s", error.text);
    status = show(&jobs, given, given[FLAG_BY] ? groupings[by] : 0);
    rf_counted_jobs_clear(&jobs);
    return status;
}
