#include "plugin/job_submit/job_request.h"

#include <string.h>

#include "planner/ranks/variables.h"
#include "planner/request/script_header.h"

/* Scripts may have megabytes, and this runs under slurmctld's locks. */
enum {
    HEADER_BYTES = 1 << 15
};

/* What follows `prefix` in `text`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Only sbatch gives its command line, and it has read the header itself. */
static void open_header(const job_desc_msg_t *job, struct rf_script_header *header)
{
    const char *script = job->submit_line ? NULL : job->script;

    header->lines = (struct rf_span){script, script ? strnlen(script, HEADER_BYTES) : 0};
    header->options = rf_span_of(NULL);
    header->skips_scron = header->has_fault = false;
}

static bool next_option(struct rf_script_header *header)
{
    while (rf_script_header_next(header))
        if (after(header->word, "--dp-"))
            return true;
    return false;
}

bool rf_job_has_request(const job_desc_msg_t *job)
{
    struct rf_script_header header;

    for (uint32_t i = 0; job->spank_job_env && i < job->spank_job_env_size; i++)
        if (after(job->spank_job_env[i], RF_OPTION_VARIABLE_PREFIX) &&
            (!after(job->spank_job_env[i], RF_OPTION_VARIABLE_PREFIX "dp_report=") ||
             rf_control_value(job, RF_PROTOCOL_VARIABLE)))
            return true;
    open_header(job, &header);
    return next_option(&header);
}

const char *rf_control_value(const job_desc_msg_t *job, const char *name)
{
    const char *value = NULL;

    for (uint32_t i = job->spank_job_env_size; !value && i-- > 0;)
        value = rf_entry_value(job->spank_job_env[i], name);
    return value && strnlen(value, RF_MAX_OPTION_LENGTH) == RF_MAX_OPTION_LENGTH ? "" : value;
}

static bool find_sent_options(const job_desc_msg_t *job, const char **values,
                              struct rf_message *error)
{
    for (uint32_t i = 0; i < job->spank_job_env_size; i++) {
        const char *entry = after(job->spank_job_env[i], RF_OPTION_VARIABLE_PREFIX);
        struct rf_span value = {entry, entry ? strnlen(entry, RF_NAME_SIZE) : 0}, name;
        enum rf_option_id option;

        if (!rf_span_next(&value, "=", &name))
            continue;
        option = rf_option_named(name, '_');
        if (option == RF_OPTION_COUNT || !value.at)
            return RF_FAIL(error, "the controller's rankfit has no option '%.40s'; leave it out",
                           entry);
        values[option] = value.at;
    }
    return true;
}

static bool read_header(const job_desc_msg_t *job, struct rf_request *request,
                        struct rf_message *error)
{
    struct rf_script_header header;

    for (open_header(job, &header); next_option(&header);) {
        struct rf_span value = rf_span_of(header.word + strlen("--")), name = value;
        enum rf_option_id option;

        rf_span_next(&value, "=", &name);
        option = rf_option_named(name, '-');
        if (option == RF_OPTION_COUNT)
            return RF_FAIL(error, "the script has --%.*s, which is no option; see sbatch --help",
                           RF_SHOWN(name));
        if (!value.at && rf_script_header_next(&header))
            value.at = header.word;
        if (!rf_request_set(request, option, value.at, error))
            return false;
    }
    return true;
}

static bool read_search(const char *reply, struct rf_request *request, struct rf_message *error)
{
    struct rf_search_size size;

    if (!reply)
        return RF_FAIL(error, "--dp-search came without the numbers of its file; submit from a "
                              "machine that has rankfit's SPANK plugin");
    return rf_decode(&rf_search_size_format, reply, &size)
               ? rf_request_set_search(request, size, error)
               : RF_FAIL(error, RF_CONTROLLER_MISMATCH);
}

bool rf_job_read_request(const job_desc_msg_t *job, struct rf_request *request,
                         struct rf_message *error)
{
    const char *values[RF_OPTION_COUNT] = {0};
    struct rf_learned learned;

    rf_request_init(request);
    if (!find_sent_options(job, values, error) || !read_header(job, request, error) ||
        !rf_request_set_all(request, values, error) ||
        (request->is_search &&
         !read_search(rf_control_value(job, RF_CONTROL_SEARCH), request, error)))
        return false;
    if (rf_decode(&rf_learned_format, rf_control_value(job, RF_CONTROL_LEARNED), &learned))
        rf_request_set_learned(request, learned);
    return true;
}

void rf_job_drop_request(job_desc_msg_t *job)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < job->spank_job_env_size; i++) {
        char *entry = job->spank_job_env[i];

        job->spank_job_env[i] = NULL;
        if (after(entry, RF_OPTION_VARIABLE_PREFIX) || after(entry, "RANKFIT_"))
            slurm_xfree((void **)&entry);
        else
            job->spank_job_env[kept++] = entry;
    }
    job->spank_job_env_size = kept;
    if (kept == 0)
        slurm_xfree((void **)&job->spank_job_env);
}
