#include "tests/planner/support/job.h"

#include "planner/request/nodelist.h"

struct rf_site *site_of(const char *conf)
{
    struct rf_message error;
    struct rf_site *site = rf_site_create(rf_span_of(conf), "rankfit.conf", &error);

    EXPECT(site, "%s", error.text);
    return site;
}

static bool read_option(struct job *job, struct rf_span name, const char *value)
{
    for (int option = 0; option < RF_OPTION_COUNT; option++)
        if (rf_span_is(name, rf_options[option].name))
            return rf_request_set(&job->request, option, value, &job->error);
    return false;
}

static bool read_number(struct rf_job_flags *job_flags, struct rf_span name, struct rf_span value)
{
    const struct {
        const char *name;
        uint32_t *field;
    } flags[] = {
        {"ntasks", &job_flags->tasks},
        {"ntasks-per-node", &job_flags->tasks_per_node},
        {"ntasks-per-gpu", &job_flags->tasks_per_gpu},
        {"cpus-per-task", &job_flags->cpus_per_task},
        {"cpus-per-gpu", &job_flags->cpus_per_gpu},
        {"mincpus", &job_flags->cpus_per_node},
        {"threads-per-core", &job_flags->threads_per_core},
        {"mem", &job_flags->memory_per_node},
        {"mem-per-cpu", &job_flags->memory_per_cpu},
        {"mem-per-gpu", &job_flags->memory_per_gpu},
    };
    struct rf_span least;

    if (rf_span_is(name, "nodes"))
        return rf_span_next(&value, "-", &least) &&
               rf_span_to_count(least, UINT32_MAX, &job_flags->min_nodes) &&
               rf_span_to_count(value.at ? value : least, UINT32_MAX, &job_flags->max_nodes);
    for (size_t i = 0; i < RF_COUNT_OF(flags); i++)
        if (rf_span_is(name, flags[i].name))
            return rf_span_to_count(value, UINT32_MAX, flags[i].field) ||
                   rf_span_to_mebibytes(value, flags[i].field);
    return false;
}

static bool read_flag(struct job *job, struct rf_span name, const char *value)
{
    struct rf_job_flags *job_flags = &job->job_flags;
    const char **texts[RF_JOB_FLAG_COUNT] = {
        [RF_FLAG_PARTITION] = &job_flags->partitions,
        [RF_FLAG_CONSTRAINT] = &job_flags->constraint,
        [RF_FLAG_NODE_LIST] = &job_flags->listed_nodes,
        [RF_FLAG_EXCLUDE] = &job_flags->excluded_nodes,
        [RF_FLAG_RESERVATION] = &job_flags->reservations,
        [RF_FLAG_QOS] = &job_flags->qos,
        [RF_FLAG_ACCOUNT] = &job_flags->account,
    };

    if (rf_span_is(name, "gres"))
        return rf_gpus_parse(value, RF_GPUS_AMONG_RESOURCES, &job_flags->gpus_per_node);
    if (rf_span_is(name, "gpus"))
        return rf_gpus_parse(value, RF_GPUS_ALONE, &job_flags->gpus);
    if (rf_span_is(name, "gpus-per-task"))
        return rf_gpus_parse(value, RF_GPUS_ALONE, &job_flags->gpus_per_task);
    for (int id = 0; id < RF_JOB_FLAG_COUNT; id++) {
        if (!texts[id] || !rf_span_is(name, rf_slurm_flags[id].name))
            continue;
        *texts[id] = job->texts[id];
        if (id == RF_FLAG_NODE_LIST && !job_flags->min_nodes)
            job_flags->min_nodes = rf_nodelist_count(value);
        return rf_span_copy(rf_span_of(value), job->texts[id], sizeof(job->texts[id]));
    }
    job_flags->all_memory |= rf_span_is(name, "mem") && value[0] == '0';
    job_flags->exclusive |= rf_span_is(name, "exclusive");
    job_flags->overcommit |= rf_span_is(name, "overcommit");
    return !value[0] || read_option(job, name, value) ||
           read_number(job_flags, name, rf_span_of(value));
}

void job_read(struct job *job, const char *flags)
{
    struct rf_span rest = rf_span_of(flags), word, name;
    char value[RF_MAX_OPTION_LENGTH];

    job->job_flags = (struct rf_job_flags){0};
    job->error.text[0] = '\0';
    rf_request_init(&job->request);
    while (rf_span_next(&rest, " ", &word))
        EXPECT(word.length == 0 ||
                   (rf_span_skip(&word, "--") && rf_span_next(&word, "=", &name) &&
                    rf_span_copy(word, value, sizeof(value)) && read_flag(job, name, value)),
               "cannot read %.300s: %s", flags, job->error.text);
}

bool job_try(struct job *job, const char *conf, const char *flags)
{
    struct rf_site *site = site_of(conf);
    bool planned;

    job_read(job, flags);
    planned = plan_on_site(site, &job->request, &job->job_flags, &job->proposal, &job->error);
    rf_site_destroy(site);
    return planned;
}

bool job_try_on(struct job *job, const struct rf_cluster *cluster, const char *conf,
                const char *flags)
{
    struct rf_site *site = site_of(conf);
    bool planned;

    job_read(job, flags);
    planned =
        rf_plan_job(site, cluster, &job->request, &job->job_flags, &job->proposal, &job->error);
    rf_site_destroy(site);
    return planned;
}

const struct rf_plan *job_plan(struct job *job, const char *conf, const char *flags)
{
    EXPECT(job_try(job, conf, flags), "%.300s on %.300s is refused: %s", flags, conf,
           job->error.text);
    return &job->proposal.plan;
}

void expect_note(const struct job *job, const char *part)
{
    const struct rf_proposal *proposal = &job->proposal;
    const char *first = proposal->note_count ? proposal->notes[0].text : "none";

    for (uint32_t i = 0; part && i < proposal->note_count; i++)
        if (strstr(proposal->notes[i].text, part))
            return;
    EXPECT(!part && !proposal->note_count, "wanted the note \"%s\"; the first is \"%s\"",
           part ? part : "none", first);
}
