/* `rankfit report` without --all: the report of one job, search or log. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report_flags.h"
#include "cli/report_page.h"
#include "cli/say.h"
#include "lib/base/json_values.h"
#include "lib/report/duty_gate.h"
#include "lib/report/html/page.h"
#include "lib/report/lookup.h"
#include "lib/report/terminal.h"
#include "lib/search/controller.h"
#include "lib/search/record_links.h"
#include "lib/search/results.h"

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

static int check_duty(json_object *report, double least)
{
    struct rf_message error;

    fflush(stdout);
    return rf_report_reaches_duty(report, least, &error)
               ? RF_EXIT_DONE
               : RF_QUIT(RF_EXIT_FAILED, "%s", error.text);
}

static void add_results(json_object *report, const char *operand)
{
    bool is_search = operand && rf_json_text_is(report, "kind", "search");
    char *folder = is_search ? realpath(operand, NULL) : NULL;
    struct rf_message unused;
    struct rf_search *search = folder ? rf_search_inspect(folder, &unused) : NULL;

    if (search)
        json_object_object_add(report, "search", rf_results_json(search));
    rf_search_destroy(search);
    free(folder);
}

static int write_page(json_object *report, const char *path)
{
    FILE *out = rf_page_open(path, 0666);

    if (out)
        rf_report_write_html(report, out);
    return rf_page_close(out, path);
}

int rf_report_job(const struct rf_arguments *arguments)
{
    const char *const *given = arguments->flags;
    double least = given[FLAG_MIN_DUTY] ? read_duty(given[FLAG_MIN_DUTY]) : 0;
    int status = RF_EXIT_DONE;
    struct rf_message error;
    json_object *report;

    if (isnan(least))
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "--min-duty=%.60s is not valid; give a fraction such as 0.5, or 50%%",
                       given[FLAG_MIN_DUTY]);
    if (given[FLAG_HTML] && !rf_page_path_check(given[FLAG_HTML], arguments->operands[0]))
        return RF_EXIT_BAD_INPUT;
    report = rf_report_find(arguments->operands[0], rf_search_read_records, &error);
    if (!report)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    if (given[FLAG_HTML] || given[FLAG_JSON])
        add_results(report, arguments->operands[0]);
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
