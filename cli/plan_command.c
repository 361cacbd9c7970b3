/* `rankfit plan`, and `plan-advice`, which the SPANK plugin runs where the controller cannot
 * plan. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/plan_flags.h"
#include "cli/plan_view.h"
#include "cli/say.h"
#include "lib/base/arithmetic.h"
#include "lib/report/summary/learning.h"
#include "lib/slurm/planning.h"
#include "planner/request/replies.h"
#include "planner/sizing/describe.h"

static bool read_search(const char *path, struct rf_request *request, struct rf_plan_view *view,
                        struct rf_message *error)
{
    struct rf_search_size size;

    view->definition = path ? rf_definition_read(path, error) : NULL;
    return !path || (view->definition && rf_search_numbers(view->definition, &size, error) &&
                     rf_request_set_search(request, size, error));
}

/* Without a cluster, as on a workstation, a search still has its rungs and waves to show. */
static bool preview_alone(struct rf_plan_view *view, struct rf_message *error)
{
    if (!view->definition || !view->definition->gpus)
        return RF_FAIL(error, "%s; or describe them in a file for --config", error->text);
    view->lacks_cluster = true;
    view->proposal.plan.layout.grid = (struct rf_grid){1, view->definition->gpus, 0};
    RF_NOTE(&view->proposal, "no job is planned: %s", error->text);
    view->preview = rf_search_preview_create(view->definition, &view->proposal, error);
    return view->preview != NULL;
}

static bool plan(const struct rf_arguments *arguments, struct rf_plan_view *view,
                 struct rf_text *advice, struct rf_message *error)
{
    struct rf_text flags = rf_text_in(view->flags, sizeof(view->flags));
    struct rf_job_flags job_flags;
    struct rf_request request;
    enum rf_planning result;

    rf_request_init(&request);
    if (!rf_request_set_all(&request, arguments->request, error) ||
        !rf_slurm_flags_read(arguments->flags + RF_PLAN_JOB_FLAGS, &job_flags, error) ||
        !read_search(arguments->request[RF_OPTION_SEARCH], &request, view, error))
        return false;
    rf_request_learn_workers(&request);
    if (view->definition && !job_flags.partitions)
        job_flags.partitions = view->definition->slurm[RF_KEY_PARTITION];
    result = rf_plan_on_cluster(arguments->flags[RF_PLAN_CONFIG], &request, &job_flags,
                                &view->proposal, error);
    if (result == RF_PLANNING_NO_CLUSTER && !advice)
        return preview_alone(view, error);
    if (result == RF_PLANNING_DONE && view->definition)
        view->preview = rf_search_preview_create(view->definition, &view->proposal, error);
    if (result != RF_PLANNING_DONE || (view->definition && !view->preview))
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
