/* rankfit search: runs, resumes or checks a search, and prints what came of it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "lib/base/arithmetic.h"
#include "lib/launch/recording.h"
#include "lib/node/report_settings.h"
#include "lib/report/summary/summary.h"
#include "lib/search/check.h"
#include "lib/search/folder.h"
#include "lib/search/halving.h"
#include "lib/search/results.h"

enum {
    FLAG_JSON,
    FLAG_OUTPUT_DIR,
    FLAG_CHECK,
    FLAG_TOLERANCE,
    FLAG_PRUNE,
    FLAG_DETACH
};

static const struct rf_flag_entry flags[] = {
    [FLAG_JSON] = {"json", 0, NULL, "print the results as JSON"},
    [FLAG_OUTPUT_DIR] = {"output-dir", 'o', "FOLDER", "in place of executor.output_dir"},
    [FLAG_CHECK] = {"check", 0, NULL, "only try stop, save and resume on the first candidate"},
    [FLAG_TOLERANCE] = {"tolerance", 0, "SHARE",
                        "by which --check lets metrics differ; " RF_CHECK_TOLERANCE
                        " if not given"},
    [FLAG_PRUNE] = {"prune", 0, NULL, "remove the checkpoints of candidates that have lost"},
    [FLAG_DETACH] = {"detach", 0, NULL, "with the slurm executor: submit, and do not watch"},
};

static const struct rf_syntax syntax = {
    .usage = "rankfit search [options] FILE\n\n"
             "Runs successive halving, and gives the survivors the GPUs of those that drop out.\n"
             "The same command again resumes it.",
    .most_operands = 1,
    .flags = flags,
    .flag_count = RF_COUNT_OF(flags),
};

static struct rf_path folder_of(const struct rf_arguments *arguments,
                                const struct rf_definition *definition)
{
    const char *given = arguments->flags[FLAG_OUTPUT_DIR] ? arguments->flags[FLAG_OUTPUT_DIR]
                                                          : definition->output_dir;
    const char *ending = arguments->flags[FLAG_CHECK] ? "/check" : "", *home = getenv("HOME");

    if (given && given[0] == '~' && given[1] == '/' && home)
        return rf_path_of("%s%s%s", home, given + 1, ending);
    if (given && given[0])
        return rf_path_of("%s%s", given, ending);
    return rf_path_of("runs/%s%s", rf_path_part(definition->name).text, ending);
}

static bool read_percent(const char *given, double *percent)
{
    const char *text = given ? given : RF_CHECK_TOLERANCE;
    char *end;

    *percent = strtod(text, &end);
    *percent *= *end ? 1 : 100;
    return end != text && (!*end || strcmp(end, "%") == 0) && *percent >= 0 && *percent <= 100;
}

RF_PRINTF(1) static void print_finding(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
}

/* The slurm executor's jobs have done the recording. */
static bool wants_summary_of_jobs(const struct rf_search *search)
{
    struct rf_variables variables = {.inherited = environ};

    return search->executor->is_detached &&
           rf_report_mode_of(RF_UNSET, &variables) == RF_REPORT_SUMMARY;
}

static int run_search(struct rf_controller *controller, const struct rf_arguments *arguments)
{
    const struct rf_search *search;
    bool had_ended = rf_search_has_ended(controller->search), goes_on;

    if (!had_ended && rf_controller_advance(controller) && !arguments->flags[FLAG_DETACH])
        rf_controller_run(controller);
    search = controller->search;
    goes_on = search->status == RF_SEARCH_RUNNING;
    rf_display_close(&controller->display);
    if (arguments->flags[FLAG_JSON])
        rf_json_print(rf_results_json(search), stdout);
    else
        rf_table_print(search, stdout);
    fflush(stdout);
    if (rf_recording_close() || (!goes_on && wants_summary_of_jobs(search)))
        rf_report_summarise(search->folder);
    rf_summary_close(rf_recording_folder());
    if (goes_on)
        rf_say("its jobs carry the search on; see it with `rankfit status %s`", search->folder);
    else if (had_ended)
        rf_say("nothing ran, as this search had ended, and a changed script is not noticed; to "
               "train anew, give another --output-dir");
    else if (search->status == RF_SEARCH_DOUBTFUL)
        rf_say("error: the winner is in doubt, as %s failed and might have won; the same command "
               "tries it again",
               rf_candidate_of(search, rf_search_doubt(search))->label);
    else if (search->status == RF_SEARCH_INTERRUPTED)
        rf_say("the search is interrupted; the same command goes on with it");
    else if (search->status == RF_SEARCH_FAILED)
        rf_say("error: no candidate reached the last rung, not counting baselines; after a fix, "
               "the same command tries again");
    return search->status == RF_SEARCH_INTERRUPTED || rf_search_is_unsuccessful(search)
               ? RF_EXIT_FAILED
               : RF_EXIT_DONE;
}

int rf_search_command(int argc, char **argv)
{
    struct rf_definition *definition;
    struct rf_controller controller;
    struct rf_arguments arguments;
    struct rf_message error;
    struct rf_control_options options;
    struct rf_path folder;
    double tolerance;
    int status;

    if (!rf_arguments_parse(&syntax, argc, argv, &arguments, &status))
        return status;
    if (!arguments.operands[0])
        return RF_QUIT(RF_EXIT_BAD_INPUT, "no search file; use rankfit search FILE");
    if (arguments.flags[FLAG_CHECK] &&
        (arguments.flags[FLAG_JSON] || arguments.flags[FLAG_DETACH] || arguments.flags[FLAG_PRUNE]))
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "--check takes no other option but --output-dir and --tolerance");
    if (!read_percent(arguments.flags[FLAG_TOLERANCE], &tolerance) ||
        (arguments.flags[FLAG_TOLERANCE] && !arguments.flags[FLAG_CHECK]))
        return RF_QUIT(
            RF_EXIT_BAD_INPUT,
            "--tolerance goes with --check, and is a share from 0 to 100%%, such as 5%% or 0.05");
    definition = rf_definition_read(arguments.operands[0], &error);
    if (!definition)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    if (arguments.flags[FLAG_DETACH] && !rf_executor_is_detached(definition->executor)) {
        rf_definition_destroy(definition);
        return RF_QUIT(RF_EXIT_BAD_INPUT, "--detach needs executor.type: slurm");
    }
    folder = folder_of(&arguments, definition);
    options = (struct rf_control_options){folder.text, arguments.flags[FLAG_PRUNE] != NULL,
                                          arguments.flags[FLAG_CHECK] != NULL, stderr, rf_say};
    if (!rf_controller_open(&controller, definition, &options, &error)) {
        rf_controller_close(&controller);
        return RF_QUIT(controller.is_machine_at_fault ? RF_EXIT_FAILED : RF_EXIT_BAD_INPUT, "%s",
                       error.text);
    }
    if (options.is_check)
        status =
            rf_search_check(&controller, tolerance, print_finding) ? RF_EXIT_DONE : RF_EXIT_FAILED;
    else
        status = run_search(&controller, &arguments);
    rf_controller_close(&controller);
    return status;
}
