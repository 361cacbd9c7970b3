/* The commands that rankfit's other parts call. */
#include <stdio.h>

#include "cli/commands.h"
#include "cli/say.h"
#include "lib/search/search_preview.h"
#include "lib/search/slurm_executor.h"
#include "planner/request/replies.h"

int rf_search_numbers_command(int argc, char **argv)
{
    struct rf_message error = {"search-numbers is for rankfit's own use; see rankfit plan"};
    struct rf_search_size size;

    if (argc != 2 || !rf_protocol_check(getenv(RF_PROTOCOL_VARIABLE), &error) ||
        !rf_search_job_size(argv[1], &size, &error))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    puts(rf_reply_of(&rf_search_size_format, &size).text);
    return RF_EXIT_DONE;
}

/* search-job FOLDER [CANDIDATE RUNG TRY]: a job of the slurm executor, or its guard. */
int rf_search_job_command(int argc, char **argv)
{
    struct rf_message error = {"search-job is for rankfit's own use; see rankfit search"};
    struct rf_search *search = argc == 2 || argc == 5 ? rf_search_load(argv[1], &error) : NULL;
    struct rf_outcome outcome;
    bool sound;

    if (search)
        search->notify = rf_say;
    sound = search && rf_search_job_run(&search, argc == 5 ? argv + 2 : NULL, &outcome, &error);
    rf_search_destroy(search);
    if (!sound)
        return RF_QUIT(RF_EXIT_FAILED, "%s", error.text);
    return outcome.ending == RF_ENDED_FAILED ? RF_EXIT_FAILED : RF_EXIT_DONE;
}
