/* rankfit status: shows the search in a folder. */
#include <stdlib.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "lib/search/controller.h"
#include "lib/search/results.h"

static const struct rf_syntax syntax = {
    .usage = "rankfit status [--json] FOLDER\n\nShows the search in a folder, and changes nothing.",
    .most_operands = 1,
    .flags = &(struct rf_flag_entry){"json", 0, NULL, "print the results as JSON"},
    .flag_count = 1,
};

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
    folder = rf_search_is_in(arguments.operands[0]) ? realpath(arguments.operands[0], NULL) : NULL;
    if (!folder)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s holds no search; give its executor.output_dir",
                       arguments.operands[0]);
    search = rf_search_inspect(folder, &error);
    free(folder);
    if (!search)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    if (arguments.flags[0])
        rf_json_print(rf_results_json(search), stdout);
    else
        rf_table_print(search, stdout);
    status = rf_search_is_unsuccessful(search) ? RF_EXIT_FAILED : RF_EXIT_DONE;
    rf_search_destroy(search);
    return status;
}
