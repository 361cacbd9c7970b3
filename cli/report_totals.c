/* `rankfit report --all`: the totals of many jobs. */
#include <math.h>
#include <time.h>

#include "cli/report_flags.h"
#include "cli/say.h"
#include "lib/base/arithmetic.h"
#include "lib/report/totals.h"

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

int rf_report_totals(const struct rf_arguments *arguments)
{
    const char *const *given = arguments->flags;
    double since = given[FLAG_SINCE] ? read_date(given[FLAG_SINCE]) : 0;
    struct rf_totals totals;

    if (given[FLAG_HTML] || (given[FLAG_CSV] && given[FLAG_JSON]))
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
