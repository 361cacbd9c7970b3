#include <json.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/config/load.h"
#include "cli/plan_flags.h"
#include "planner/describe.h"

enum {
    MOST_WORLDS_LISTED = 16
};

static void add_count(json_object *object, const char *key, uint64_t value)
{
    json_object_object_add(object, key, json_object_new_int64((int64_t)value));
}

static void add_count_or_null(json_object *object, const char *key, uint64_t value)
{
    json_object_object_add(object, key, value ? json_object_new_int64((int64_t)value) : NULL);
}

static json_object *cpus_to_json(const struct rf_cpus *cpus)
{
    json_object *object = json_object_new_object();

    add_count(object, "loader", cpus->loader);
    add_count(object, "ranks", cpus->ranks);
    add_count(object, "overhead", cpus->overhead);
    add_count(object, "rounding", cpus->rounding);
    add_count(object, "shortfall", cpus->shortfall);
    add_count(object, "total", cpus->total);
    return object;
}

static json_object *worlds_to_json(const struct rf_proposal *proposal)
{
    const struct rf_request *request = &proposal->plan.request;
    json_object *worlds = json_object_new_array();

    for (uint32_t i = 0; i < request->world_count; i++) {
        struct rf_batch batch = rf_training_batch(&request->training, request->world_sizes[i]);
        json_object *world = json_object_new_object();

        add_count(world, "world_size", request->world_sizes[i]);
        add_count(world, "nodes", proposal->world_nodes[i]);
        add_count(world, "accumulation_steps", batch.accumulation_steps);
        add_count_or_null(world, "global_batch_size", batch.global);
        add_count_or_null(world, "micro_batch_size", batch.micro);
        json_object_array_add(worlds, world);
    }
    return worlds;
}

static void print_json(const struct rf_proposal *proposal, const char *flags)
{
    const struct rf_plan *plan = &proposal->plan;
    const struct rf_grid *grid = &plan->layout.grid;
    json_object *object = json_object_new_object(), *notes = json_object_new_array();

    for (uint32_t i = 0; i < proposal->note_count; i++)
        json_object_array_add(notes, json_object_new_string(proposal->notes[i].text));
    json_object_object_add(object, "partition", json_object_new_string(proposal->partitions));
    json_object_object_add(object, "mode",
                           json_object_new_string(proposal->advise_only ? "advise" : "enforce"));
    add_count(object, "nodes", grid->nodes);
    add_count(object, "gpus", (uint64_t)grid->nodes * grid->gpus_per_node);
    add_count(object, "gpus_per_node", grid->gpus_per_node);
    add_count(object, "tasks_per_node", plan->layout.tasks_per_node);
    add_count(object, "cpus_per_task", plan->cpus_per_task);
    add_count(object, "workers", plan->request.training.workers);
    add_count_or_null(object, "memory_per_node_mib", proposal->memory_per_node);
    json_object_object_add(object, "cpus", cpus_to_json(&plan->cpus));
    add_count(object, "requested_extra_cpus", plan->cpus.kept);
    json_object_object_add(object, "worlds", worlds_to_json(proposal));
    json_object_object_add(object, "sbatch_flags", json_object_new_string(flags));
    json_object_object_add(object, "notes", notes);
    puts(json_object_to_json_string_ext(object, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                    JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(object);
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

static void print_text(const struct rf_proposal *proposal, const char *flags)
{
    const struct rf_plan *plan = &proposal->plan;
    const struct rf_grid *grid = &plan->layout.grid;

    printf("%u node%s x %u GPU%s in partition %s", grid->nodes, rf_plural(grid->nodes),
           grid->gpus_per_node, rf_plural(grid->gpus_per_node), proposal->partitions);
    if (proposal->memory_per_node)
        printf(", %.4g GiB of memory per node", proposal->memory_per_node / 1024.0);
    puts("\n");
    print_cpus(plan);
    putchar('\n');
    print_worlds(proposal);
    for (uint32_t i = 0; i < proposal->note_count; i++)
        printf("note: %s\n", proposal->notes[i].text);
    if (proposal->advise_only)
        puts("note: the site has Mode=advise, so a job gets this only with the flags below");
    printf("\nthe same job in plain flags:\n  sbatch %s\n", flags);
}

int rf_plan_command(int argc, char **argv)
{
    char flags[2048];
    struct rf_text flags_text = rf_text_in(flags, sizeof(flags));
    struct rf_arguments arguments;
    struct rf_proposal proposal;
    struct rf_site_file file;
    struct rf_request request;
    struct rf_message error;
    struct rf_stated stated;
    bool planned;
    int status;

    if (!rf_arguments_parse(&rf_plan_syntax, argc, argv, &arguments, &status))
        return status;
    rf_request_init(&request);
    if (!rf_arguments_apply(&arguments, &request, &error) ||
        !rf_plan_flags_read(&arguments, &stated, &error))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    if (!rf_config_load(arguments.flags[RF_PLAN_CONFIG], &file))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s%s", file.error.text,
                       arguments.flags[RF_PLAN_CONFIG] ? "" : "; --config names another file");
    planned = rf_plan_job(file.site, &request, &stated, &proposal, &error);
    rf_site_file_clear(&file);
    if (!planned)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);

    rf_describe_flags(&proposal, &stated, &flags_text);
    if (arguments.flags[RF_PLAN_JSON])
        print_json(&proposal, flags);
    else
        print_text(&proposal, flags);
    return RF_EXIT_DONE;
}
