/* rankfit status: shows the search in a folder. */
#include <stdlib.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/report_page.h"
#include "cli/say.h"
#include "lib/base/arithmetic.h"
#include "lib/report/html/page.h"
#include "lib/search/controller.h"
#include "lib/search/results.h"

enum {
    FLAG_JSON,
    FLAG_HTML
};

static const struct rf_flag_entry flags[] = {
    [FLAG_JSON] = {"json", 0, NULL, "print the results as JSON"},
    [FLAG_HTML] = {"html", 0, "FILE", "write a page with their charts; - for the output"},
};

static const struct rf_syntax syntax = {
    .usage =
        "rankfit status [options] FOLDER\n\nShows the search in a folder, and changes nothing.",
    .most_operands = 1,
    .flags = flags,
    .flag_count = RF_COUNT_OF(flags),
};

static int write_page(const struct rf_search *search, const char *path)
{
    json_object *results = rf_results_json(search);
    FILE *out = rf_page_open(path, 0666);

    if (out)
        rf_results_write_html(results, out);
    json_object_put(results);
    return rf_page_close(out, path);
}

int rf_status_command(int argc, char **argv)
{
    struct rf_arguments arguments;
    struct rf_search *search;
    struct rf_message error;
    char *folder;
    int status;

    if (!rf_arguments_parse(&syntax, argc, argv, &arguments, &status))
        return status;
    if (!arguments.operands[0])
        return RF_QUIT(RF_EXIT_BAD_INPUT, "no folder; use rankfit status FOLDER");
    if (arguments.flags[FLAG_HTML] &&
        !rf_page_path_check(arguments.flags[FLAG_HTML], arguments.operands[0]))
        return RF_EXIT_BAD_INPUT;
    folder = rf_search_is_in(arguments.operands[0]) ? realpath(arguments.operands[0], NULL) : NULL;
    if (!folder)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s holds no search; give its executor.output_dir",
                       arguments.operands[0]);
    search = rf_search_inspect(folder, &error);
    free(folder);
    if (!search)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    if (arguments.flags[FLAG_JSON])
        rf_json_print(rf_results_json(search), stdout);
    else if (!arguments.flags[FLAG_HTML])
        rf_table_print(search, stdout);
    status = rf_search_is_unsuccessful(search) ? RF_EXIT_FAILED : RF_EXIT_DONE;
    if (arguments.flags[FLAG_HTML] &&
        write_page(search, arguments.flags[FLAG_HTML]) != RF_EXIT_DONE)
        status = RF_EXIT_FAILED;
    rf_search_destroy(search);
    return status;
}
