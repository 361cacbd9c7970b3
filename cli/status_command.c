#include <stdlib.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "lib/base/say.h"
#include "lib/search/executor.h"
#include "lib/search/folder.h"
#include "lib/search/results.h"
#include "lib/search/table.h"

static const struct rf_syntax syntax = {
    .usage = "rankfit status [--json] FOLDER\n\nShows the search in a folder, and changes nothing.",
    .most_operands = 1,
    .flags = &(struct rf_flag_entry){"json", 0, NULL, "print the results as JSON"},
    .flag_count = 1,
};

/* A controller that was killed could not write that down. */
static void notice_death(struct rf_search *search)
{
    if (rf_search_has_ended(search) || rf_executor_of(search)->is_detached ||
        rf_folder_is_locked(search->folder, RF_LOCK_RUNNERS))
        return;
    search->status = RF_SEARCH_INTERRUPTED;
    for (size_t i = 0; i < rf_attempt_total(search); i++)
        if (search->attempts[i].status == RF_ATTEMPT_RUNNING)
            search->attempts[i].status = RF_ATTEMPT_WAITING;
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
    folder = rf_search_is_in(arguments.operands[0]) ? realpath(arguments.operands[0], NULL) : NULL;
    if (!folder)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s holds no search; give its executor.output_dir",
                       arguments.operands[0]);
    search = rf_search_load(folder, &error);
    free(folder);
    if (!search)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    notice_death(search);
    if (arguments.flags[0])
        rf_json_print(rf_results_json(search), stdout);
    else
        rf_table_print(search, stdout);
    status = search->status == RF_SEARCH_FAILED ? RF_EXIT_FAILED : RF_EXIT_DONE;
    rf_search_destroy(search);
    return status;
}
