/* rankfit.conf, and then the words of `rankfit plan`: the --dp- options and sbatch's flags. */
#include <unistd.h>

#include "cli/plan_flags.h"
#include "planner/request/replies.h"
#include "planner/sizing/describe.h"
#include "planner/sizing/plan_job.h"
#include "tests/fuzz/input.h"
#include "tests/planner/support/promises.h"

static void plan(const struct rf_site *site, const struct rf_arguments *arguments)
{
    static struct rf_proposal proposal;
    char buffer[8192];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    struct rf_message error = {""};
    struct rf_request request;
    struct rf_job_flags job_flags;
    struct rf_search_size size;
    const char *broken;

    rf_request_init(&request);
    if (!rf_decode(&rf_search_size_format, arguments->request[RF_OPTION_SEARCH], &size))
        size = (struct rf_search_size){.workers = RF_UNSET, .loader_mode = RF_UNSET};
    if (!rf_request_set_all(&request, arguments->request, &error) ||
        !rf_slurm_flags_read(arguments->flags + RF_PLAN_JOB_FLAGS, &job_flags, &error) ||
        (request.is_search && !rf_request_set_search(&request, size, &error)) ||
        !plan_on_site(site, &request, &job_flags, &proposal, &error)) {
        require_message(&error);
        return;
    }
    broken = broken_promise(site, &request, &job_flags, &proposal);
    if (broken)
        finding(broken);
    rf_describe_proposal(&proposal, &job_flags, &text);
    rf_describe_flags(&proposal, &job_flags, &text);
    REQUIRE(!text.cut);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rf_span input = input_start(data, size);
    struct rf_message error = {""};
    struct rf_site *site = rf_site_create(input_part(&input), "rankfit.conf", &error);
    struct rf_arguments arguments;
    int count, status;
    char **words = input_words(input_part(&input), &count);

    optind = 0;
    if (!site)
        require_message(&error);
    else if (count && rf_arguments_parse(rf_plan_syntax(), count, words, &arguments, &status))
        plan(site, &arguments);
    rf_site_destroy(site);
    input_end();
    return 0;
}
