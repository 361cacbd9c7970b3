/* rankfit sbatch: takes sbatch's arguments and the --dp- options, on a cluster without the plugins.
 * Its messages and its exit status are those that sbatch gives with them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "lib/report/summary/learning.h"
#include "lib/sbatch/arguments.h"
#include "lib/sbatch/plain_flags.h"
#include "lib/search/search_preview.h"
#include "lib/slurm/planning.h"
#include "planner/ranks/rank_environment.h"
#include "planner/sizing/describe.h"

enum {
    BAD_OPTION = 255
};

static const struct rf_syntax syntax = {
    .usage = "rankfit sbatch [options] [SCRIPT [ARGUMENT...]]\n\n"
             "Submits a job as sbatch does, and sizes it without rankfit's plugins. It takes all\n"
             "flags of `sbatch --help` and these options, also in #SBATCH lines.",
    .takes_request = true,
};

static int refuse(int status, const struct rf_message *error)
{
    fprintf(stderr, "sbatch: error: rankfit: %s\n", error->text);
    return status;
}

static bool read_request(const struct rf_sbatch *sbatch, struct rf_request *request,
                         struct rf_message *error)
{
    const char *search = sbatch->options[RF_OPTION_SEARCH];
    struct rf_search_size size;

    rf_request_init(request);
    if (!rf_request_set_all(request, sbatch->options, error) ||
        (search && !(rf_search_job_size(search, &size, error) &&
                     rf_request_set_search(request, size, error))))
        return false;
    rf_submit_flags_name_training(&sbatch->flags);
    rf_request_learn_workers(request);
    return true;
}

/* Sizes the job, and adds what the user is told. False if it is refused. */
static bool plan(struct rf_sbatch *sbatch, const struct rf_request *request, struct rf_text *reply,
                 struct rf_message *error)
{
    bool keeps_tasks = rf_request_keeps_tasks(request), planned;
    struct rf_proposal proposal = {.failure = keeps_tasks ? RF_PLAN_SKIPPED : RF_PLAN_REFUSED};
    struct rf_job_flags job_flags;

    planned = rf_plain_flags_read(sbatch, &job_flags, error) &&
              rf_plan_on_cluster(NULL, request, &job_flags, &proposal, error) == RF_PLANNING_DONE;
    if (planned) {
        proposal.advise_only =
            false; /* Mode is for the plugin, and these are the user's own flags. */
        rf_describe_proposal(&proposal, &job_flags, reply);
        rf_plain_flags_write(sbatch, &job_flags, &proposal);
    } else if (proposal.failure == RF_PLAN_SKIPPED) {
        rf_text_add(reply, "rankfit: the job goes in as it is: %s", error->text);
        rf_environment_of_options(sbatch->options, &sbatch->variables);
    }
    return planned || proposal.failure == RF_PLAN_SKIPPED;
}

static int submit(struct rf_sbatch *sbatch, struct rf_message *error)
{
    struct rf_text reply = RF_TEXT((RF_MAX_NOTES + 8) * sizeof(struct rf_message));
    struct rf_request request;
    struct rf_message warning;

    if (rf_arguments_name_container(&sbatch->line) ||
        rf_arguments_name_container(&sbatch->flags.directives)) {
        rf_message_set(error, "without rankfit's plugins, the batch script cannot run in a "
                              "container; give the container's flags to srun or `rankfit run`");
        return EXIT_FAILURE;
    }
    if (!read_request(sbatch, &request, error) || !plan(sbatch, &request, &reply, error))
        return EXIT_FAILURE;
    if (rf_environment_pins_threads(environ, &warning))
        rf_text_add(&reply, "\nrankfit: %s", warning.text);
    for (struct rf_span rest = rf_span_of(reply.data), line;
         !rf_submit_flags_has(&sbatch->flags, RF_FLAG_QUIET) && rf_span_next(&rest, "\n", &line);)
        fprintf(stderr, "sbatch: %.*s\n", (int)line.length, line.at);
    return rf_sbatch_submit(sbatch, error);
}

int rf_sbatch_shim_command(int argc, char **argv)
{
    static struct rf_sbatch sbatch;
    struct rf_message error;

    if (!rf_sbatch_read(&sbatch, argc, argv, &error))
        return refuse(BAD_OPTION, &error);
    if (!rf_sbatch_has_job(&sbatch) || !rf_options_are_given(sbatch.options, false))
        return refuse(rf_sbatch_pass_on(&sbatch, false, &error), &error);
    if (rf_sbatch_plugins_are_there())
        return refuse(rf_sbatch_pass_on(&sbatch, true, &error), &error);
    return refuse(submit(&sbatch, &error), &error);
}

int rf_sbatch_command(int argc, char **argv)
{
    struct rf_arguments unused;
    int status;

    if (argc != 2 || (strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0))
        return rf_sbatch_shim_command(argc, argv);
    rf_arguments_parse(&syntax, argc, argv, &unused, &status);
    return status;
}
