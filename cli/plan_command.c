/* `rankfit plan`, and `plan-advice`, which the SPANK plugin runs where the controller cannot
 * plan. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/plan_flags.h"
#include "cli/plan_view.h"
#include "cli/say.h"
#include "lib/base/arithmetic.h"
#include "lib/node/site_file.h"
#include "lib/report/summary/learning.h"
#include "lib/slurm/site_generate.h"
#include "planner/request/replies.h"
#include "planner/sizing/describe.h"
#include "planner/sizing/plan_job.h"

static bool read_search(const char *path, struct rf_request *request, struct rf_plan_view *view,
                        struct rf_message *error)
{
    struct rf_search_size size;

    view->definition = path ? rf_definition_read(path, error) : NULL;
    return !path || (view->definition && rf_search_numbers(view->definition, &size, error) &&
                     rf_request_set_search(request, size, error));
}

/* A site that is trying rankfit out may have no file yet, and configless Slurm does not send it. So
 * for `advice`, which is otherwise NULL, Slurm's nodes may stand in for it. */
static bool load_site(const char *path, struct rf_site_file *file, struct rf_text *advice,
                      struct rf_message *error)
{
    struct rf_message unused;

    if (rf_site_file_load(path, file))
        return true;
    if (!advice)
        return RF_FAIL(error, "%s%s", file->error.text,
                       path ? "" : "; --config names another file");
    if (access(file->path, F_OK) != 0 && errno == ENOENT)
        file->site = rf_site_of_cluster(&unused);
    if (!file->site)
        return RF_FAIL(error, "%s (for your admin to fix)", file->error.text);
    rf_text_add(advice, "rankfit: there is no %s, so this goes by Slurm's nodes alone\n",
                file->path);
    return true;
}

static bool plan(const struct rf_arguments *arguments, struct rf_plan_view *view,
                 struct rf_text *advice, struct rf_message *error)
{
    struct rf_text flags = rf_text_in(view->flags, sizeof(view->flags));
    struct rf_job_flags job_flags;
    struct rf_site_file file;
    struct rf_request request;
    bool planned;

    rf_request_init(&request);
    if (!rf_request_set_all(&request, arguments->request, error) ||
        !rf_slurm_flags_read(arguments->flags + RF_PLAN_JOB_FLAGS, &job_flags, error) ||
        !read_search(arguments->request[RF_OPTION_SEARCH], &request, view, error))
        return false;
    rf_request_learn_workers(&request);
    if (!load_site(arguments->flags[RF_PLAN_CONFIG], &file, advice, error))
        return false;
    if (view->definition && !job_flags.partitions)
        job_flags.partitions = view->definition->slurm[RF_KEY_PARTITION];
    planned = rf_plan_job(file.site, &request, &job_flags, &view->proposal, error);
    rf_site_file_clear(&file);
    if (planned && view->definition)
        view->preview = rf_search_preview_create(view->definition, &view->proposal, error);
    if (!planned || (view->definition && !view->preview))
        return false;
    rf_describe_flags(&view->proposal, &job_flags, &flags);
    if (advice) {
        view->proposal.advise_only = true;
        rf_describe_proposal(&view->proposal, &job_flags, advice);
    }
    return true;
}

int rf_plan_command(int argc, char **argv)
{
    struct rf_arguments arguments;
    struct rf_plan_view view = {0};
    struct rf_message error;
    int status;

    if (!rf_arguments_parse(rf_plan_syntax(), argc, argv, &arguments, &status))
        return status;
    if (plan(&arguments, &view, NULL, &error))
        (arguments.flags[RF_PLAN_JSON] ? rf_plan_print_json : rf_plan_print_text)(&view);
    else
        status = RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    free(view.preview);
    rf_definition_destroy(view.definition);
    return status;
}

int rf_plan_advice_command(int argc, char **argv)
{
    struct rf_text advice = RF_TEXT((RF_MAX_NOTES + 8) * sizeof(struct rf_message));
    struct rf_arguments arguments;
    struct rf_plan_view view = {0};
    const struct rf_cpus *cpus = &view.proposal.plan.cpus;
    struct rf_job_size needs = {0};
    struct rf_message error;
    int status;

    if (!rf_protocol_check(getenv(RF_PROTOCOL_VARIABLE), &error))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    if (!rf_arguments_parse(rf_plan_syntax(), argc, argv, &arguments, &status))
        return status;
    /* The CPUs of rounding and overhead are spare, so a job without them is not too small. */
    if (plan(&arguments, &view, &advice, &error))
        needs = (struct rf_job_size){rf_min(cpus->loader + cpus->ranks, cpus->total - cpus->kept),
                                     rf_request_ranks(&view.proposal.plan.request)};
    else
        rf_text_add(&advice, "rankfit: advice, not applied: %s", error.text);
    printf("%s %s\n%s\n", rf_reply_of(&rf_needs_format, &needs).text, view.flags, advice.data);
    free(view.preview);
    rf_definition_destroy(view.definition);
    return status;
}
