#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/plan_flags.h"
#include "lib/base/arithmetic.h"
#include "lib/base/say.h"
#include "lib/node/site_file.h"
#include "lib/report/learning.h"
#include "lib/search/search_preview.h"
#include "lib/slurm/site_generate.h"
#include "planner/sizing/describe.h"
#include "planner/sizing/plan_job.h"

enum {
    MOST_WORLDS_LISTED = 16
};

static json_object *cpus_to_json(const struct rf_cpus *cpus)
{
    json_object *object = json_object_new_object();

    rf_json_add_count(object, "loader", cpus->loader);
    rf_json_add_count(object, "ranks", cpus->ranks);
    rf_json_add_count(object, "overhead", cpus->overhead);
    rf_json_add_count(object, "rounding", cpus->rounding);
    rf_json_add_count(object, "shortfall", cpus->shortfall);
    rf_json_add_count(object, "total", cpus->total);
    return object;
}

static json_object *worlds_to_json(const struct rf_proposal *proposal)
{
    const struct rf_request *request = &proposal->plan.request;
    json_object *worlds = json_object_new_array();

    for (uint32_t i = 0; i < request->world_count; i++) {
        struct rf_batch batch = rf_training_batch(&request->training, request->world_sizes[i]);
        json_object *world = json_object_new_object();

        rf_json_add_count(world, "world_size", request->world_sizes[i]);
        rf_json_add_count(world, "nodes", proposal->world_nodes[i]);
        rf_json_add_count(world, "accumulation_steps", batch.accumulation_steps);
        rf_json_add_count_or_null(world, "global_batch_size", batch.global);
        rf_json_add_count_or_null(world, "micro_batch_size", batch.micro);
        json_object_array_add(worlds, world);
    }
    return worlds;
}

/* Both are NULL unless the request is a search. */
struct search {
    struct rf_definition *definition;
    struct rf_preview *preview;
};

static void print_json(const struct rf_proposal *proposal, const char *flags,
                       const struct search *search)
{
    const struct rf_plan *plan = &proposal->plan;
    const struct rf_grid *grid = &plan->layout.grid;
    json_object *object = json_object_new_object(), *notes = json_object_new_array();

    for (uint32_t i = 0; i < proposal->note_count; i++)
        json_object_array_add(notes, json_object_new_string(proposal->notes[i].text));
    json_object_object_add(object, "partition", json_object_new_string(proposal->partitions));
    json_object_object_add(object, "mode",
                           json_object_new_string(proposal->advise_only ? "advise" : "enforce"));
    rf_json_add_count(object, "nodes", grid->nodes);
    rf_json_add_count(object, "gpus", rf_plan_gpus(plan));
    rf_json_add_count(object, "gpus_per_node", grid->gpus_per_node);
    rf_json_add_count(object, "tasks_per_node", plan->layout.tasks_per_node);
    rf_json_add_count(object, "cpus_per_task", plan->cpus_per_task);
    rf_json_add_count_or_null(object, "cpus_per_gpu", plan->cpus_per_gpu);
    json_object_object_add(object, "keeps_tasks", json_object_new_boolean(plan->keeps_tasks != 0));
    rf_json_add_count(object, "workers", plan->request.training.workers);
    rf_json_add_count_or_null(object, "memory_per_node_mib", proposal->memory_per_node);
    json_object_object_add(object, "cpus", cpus_to_json(&plan->cpus));
    rf_json_add_count(object, "requested_extra_cpus", plan->cpus.kept);
    json_object_object_add(object, "worlds", worlds_to_json(proposal));
    json_object_object_add(object, "sbatch_flags", json_object_new_string(flags));
    json_object_object_add(object, "notes", notes);
    if (search->preview)
        json_object_object_add(object, "search",
                               rf_search_preview_json(search->definition, search->preview));
    rf_json_print(object, stdout);
}

static void print_term(char sign, const char *name, uint32_t cpus, const char *meaning)
{
    if (cpus)
        printf("  %c %-10s %5u  %s\n", sign, name, cpus, meaning);
}

static void print_cpus(const struct rf_plan *plan)
{
    const struct rf_cpus *cpus = &plan->cpus;
    char buffer[160];
    struct rf_text loader = rf_text_in(buffer, sizeof(buffer));

    rf_describe_loader(plan, &loader);
    printf("    %-10s %5u  %s\n", "loader", cpus->loader, buffer);
    print_term('+', "ranks", cpus->ranks, "for the ranks' own threads");
    print_term('+', "overhead", cpus->overhead, "for starting the worlds");
    print_term('+', "rounding", cpus->rounding - cpus->kept,
               "to equal nodes, tasks and whole cores");
    print_term('+', "asked for", cpus->kept, "by your own flags");
    print_term('-', "shortfall", cpus->shortfall, "beyond the node or the site's cap");
    printf("  = %-10s %5u  CPU%s\n", "total", cpus->total, rf_plural(cpus->total));
}

static void print_worlds(const struct rf_proposal *proposal)
{
    const struct rf_request *request = &proposal->plan.request;

    for (uint32_t i = 0; i < request->world_count && i < MOST_WORLDS_LISTED; i++) {
        uint32_t size = request->world_sizes[i], nodes = proposal->world_nodes[i];
        struct rf_batch batch = rf_training_batch(&request->training, size);

        printf("world %u: %u rank%s on %u node%s", i, size, rf_plural(size), nodes,
               rf_plural(nodes));
        if (batch.global)
            printf(", global batch %llu, micro-batch %u, %u accumulation step%s",
                   (unsigned long long)batch.global, batch.micro, batch.accumulation_steps,
                   rf_plural(batch.accumulation_steps));
        putchar('\n');
    }
    if (request->world_count > MOST_WORLDS_LISTED)
        printf("and %u more, which --json lists\n", request->world_count - MOST_WORLDS_LISTED);
}

static void print_text(const struct rf_proposal *proposal, const char *flags,
                       const struct search *search)
{
    const struct rf_plan *plan = &proposal->plan;
    char buffer[64];
    struct rf_text nodes = rf_text_in(buffer, sizeof(buffer));

    rf_describe_nodes(plan, &nodes);
    printf("%s in partition %s", buffer, proposal->partitions);
    if (proposal->memory_per_node)
        printf(", %.4g GiB of memory per node", proposal->memory_per_node / 1024.0);
    puts("\n");
    print_cpus(plan);
    putchar('\n');
    if (search->preview)
        rf_search_preview_print(search->definition, search->preview);
    else
        print_worlds(proposal);
    for (uint32_t i = 0; i < proposal->note_count; i++)
        printf("note: %s\n", proposal->notes[i].text);
    if (proposal->advise_only)
        puts("note: the site has Mode=advise, so a job gets this only with the flags below");
    printf("\nthe same job in plain flags:\n  sbatch %s\n", flags);
}

static bool read_search(const char *path, struct rf_request *request, struct search *search,
                        struct rf_message *error)
{
    char numbers[32];

    search->definition = path ? rf_definition_read(path, error) : NULL;
    return !path || (search->definition && rf_search_numbers(search->definition, numbers, error) &&
                     rf_request_set_search(request, numbers, error));
}

typedef bool load_site_function(const char *path, struct rf_site_file *file,
                                struct rf_message *error);

static bool load_file(const char *path, struct rf_site_file *file, struct rf_message *error)
{
    return rf_site_file_load(path, file) ||
           RF_FAIL(error, "%s%s", file->error.text, path ? "" : "; --config names another file");
}

/* A site that is trying rankfit out may have no file yet, and configless Slurm does not send it. */
static bool load_file_or_cluster(const char *path, struct rf_site_file *file,
                                 struct rf_message *error)
{
    struct rf_message unused;

    if (!rf_site_file_load(path, file) && access(file->path, F_OK) != 0 && errno == ENOENT) {
        file->site = rf_site_of_cluster(&unused);
        if (file->site)
            printf("rankfit: there is no %s, so this goes by Slurm's nodes alone\n", file->path);
    }
    return file->site || RF_FAIL(error, "%s (for your admin to fix)", file->error.text);
}

static bool plan(const struct rf_arguments *arguments, load_site_function *load_site,
                 struct rf_job_flags *job_flags, struct rf_proposal *proposal,
                 struct search *search, struct rf_message *error)
{
    struct rf_site_file file;
    struct rf_request request;
    bool planned;

    rf_request_init(&request);
    if (!rf_arguments_apply(arguments, &request, error) ||
        !rf_plan_flags_read(arguments, job_flags, error) ||
        !read_search(arguments->request[RF_OPTION_SEARCH], &request, search, error))
        return false;
    rf_request_learn_workers(&request);
    if (!load_site(arguments->flags[RF_PLAN_CONFIG], &file, error))
        return false;
    if (search->definition && !job_flags->partitions)
        job_flags->partitions = search->definition->slurm[RF_KEY_PARTITION];
    planned = rf_plan_job(file.site, &request, job_flags, proposal, error);
    rf_site_file_clear(&file);
    if (planned && search->definition)
        search->preview = rf_search_preview_create(search->definition, proposal, error);
    return planned && (!search->definition || search->preview);
}

int rf_plan_command(int argc, char **argv)
{
    char flags[2048];
    struct rf_text flags_text = rf_text_in(flags, sizeof(flags));
    struct rf_arguments arguments;
    struct rf_proposal proposal;
    struct search search = {0};
    struct rf_message error;
    struct rf_job_flags job_flags;
    int status;

    if (!rf_arguments_parse(&rf_plan_syntax, argc, argv, &arguments, &status))
        return status;
    if (plan(&arguments, load_file, &job_flags, &proposal, &search, &error)) {
        rf_describe_flags(&proposal, &job_flags, &flags_text);
        (arguments.flags[RF_PLAN_JSON] ? print_json : print_text)(&proposal, flags, &search);
    } else {
        status = RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    }
    free(search.preview);
    rf_definition_destroy(search.definition);
    return status;
}

/* The CPUs of rounding and overhead are spare, so a job without them is not too small. */
static void print_needs(const struct rf_proposal *proposal, const struct rf_job_flags *job_flags)
{
    const struct rf_cpus *cpus = &proposal->plan.cpus;
    char buffer[2048];
    struct rf_text flags = rf_text_in(buffer, sizeof(buffer));

    rf_describe_flags(proposal, job_flags, &flags);
    printf(RF_NEEDS_VARIABLE "=%u %u %s\n",
           rf_min(cpus->loader + cpus->ranks, cpus->total - cpus->kept),
           rf_request_ranks(&proposal->plan.request), buffer);
}

int rf_plan_advice_command(int argc, char **argv)
{
    char buffer[(RF_MAX_NOTES + 4) * sizeof(struct rf_message)];
    struct rf_text advice = rf_text_in(buffer, sizeof(buffer));
    struct rf_arguments arguments;
    struct rf_proposal proposal;
    struct search search = {0};
    struct rf_message error;
    struct rf_job_flags job_flags;
    int status;

    if (!rf_arguments_parse(&rf_plan_syntax, argc, argv, &arguments, &status))
        return status;
    if (plan(&arguments, load_file_or_cluster, &job_flags, &proposal, &search, &error)) {
        proposal.advise_only = true;
        rf_describe_proposal(&proposal, &job_flags, &advice);
        print_needs(&proposal, &job_flags);
        puts(buffer);
    } else {
        printf("rankfit: advice, not applied: %s\n", error.text);
    }
    free(search.preview);
    rf_definition_destroy(search.definition);
    return status;
}
