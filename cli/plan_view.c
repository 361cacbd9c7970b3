#include "cli/plan_view.h"

#include <stdio.h>

#include "planner/sizing/describe.h"

enum {
    MOST_WORLDS_LISTED = 16
};

static void add_cpus(json_object *object, const struct rf_cpus *cpus)
{
    rf_json_add_count(object, "loader", cpus->loader);
    rf_json_add_count(object, "ranks", cpus->ranks);
    rf_json_add_count(object, "overhead", cpus->overhead);
    rf_json_add_count(object, "rounding", cpus->rounding);
    rf_json_add_count(object, "shortfall", cpus->shortfall);
    rf_json_add_count(object, "total", cpus->total);
}

static void add_worlds(json_object *worlds, const struct rf_proposal *proposal)
{
    const struct rf_request *request = &proposal->plan.request;

    for (uint32_t i = 0; i < request->world_count; i++) {
        struct rf_batch batch = rf_training_batch(&request->training, request->world_sizes[i]);
        json_object *world = rf_json_append_object(worlds);

        rf_json_add_count(world, "world_size", request->world_sizes[i]);
        rf_json_add_count(world, "nodes", proposal->world_nodes[i]);
        rf_json_add_count(world, "accumulation_steps", batch.accumulation_steps);
        rf_json_add_count_or_null(world, "global_batch_size", batch.global);
        rf_json_add_count_or_null(world, "micro_batch_size", batch.micro);
    }
}

static void add_plan(json_object *object, const struct rf_plan_view *view)
{
    const struct rf_proposal *proposal = &view->proposal;
    const struct rf_plan *plan = &proposal->plan;
    const struct rf_grid *grid = &plan->layout.grid;

    rf_json_add_text(object, "partition", proposal->partitions);
    rf_json_add_text(object, "mode", proposal->advise_only ? "advise" : "enforce");
    rf_json_add_count(object, "nodes", grid->nodes);
    rf_json_add_count(object, "gpus", rf_plan_gpus(plan));
    rf_json_add_count(object, "gpus_per_node", grid->gpus_per_node);
    rf_json_add_count(object, "tasks_per_node", plan->layout.tasks_per_node);
    rf_json_add_count(object, "cpus_per_task", plan->cpus_per_task);
    rf_json_add_count_or_null(object, "cpus_per_gpu", plan->cpus_per_gpu);
    json_object_object_add(object, "keeps_tasks", json_object_new_boolean(plan->keeps_tasks != 0));
    rf_json_add_count(object, "workers", plan->request.training.workers);
    rf_json_add_count_or_null(object, "memory_per_node_mib", proposal->memory_per_node);
    add_cpus(rf_json_add_object(object, "cpus"), &plan->cpus);
    rf_json_add_count(object, "requested_extra_cpus", plan->cpus.kept);
    add_worlds(rf_json_add_array(object, "worlds"), proposal);
    rf_json_add_text(object, "sbatch_flags", view->flags);
}

void rf_plan_print_json(const struct rf_plan_view *view)
{
    json_object *object = json_object_new_object(), *notes = json_object_new_array();

    for (uint32_t i = 0; i < view->proposal.note_count; i++)
        json_object_array_add(notes, json_object_new_string(view->proposal.notes[i].text));
    if (!view->lacks_cluster)
        add_plan(object, view);
    json_object_object_add(object, "notes", notes);
    if (view->preview)
        json_object_object_add(object, "search",
                               rf_search_preview_json(view->definition, view->preview));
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
    struct rf_text loader = RF_TEXT(160);

    rf_describe_loader(plan, &loader);
    printf("    %-10s %5u  %s\n", "loader", cpus->loader, loader.data);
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

static void print_size(const struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    struct rf_text nodes = RF_TEXT(64);

    rf_describe_nodes(plan, &nodes);
    printf("%s in partition %s", nodes.data, proposal->partitions);
    if (proposal->memory_per_node)
        printf(", %.4g GiB of memory per node", proposal->memory_per_node / 1024.0);
    puts("\n");
    print_cpus(plan);
    putchar('\n');
}

void rf_plan_print_text(const struct rf_plan_view *view)
{
    const struct rf_proposal *proposal = &view->proposal;

    if (!view->lacks_cluster)
        print_size(proposal);
    if (view->preview)
        rf_search_preview_print(view->definition, view->preview, stdout);
    else
        print_worlds(proposal);
    for (uint32_t i = 0; i < proposal->note_count; i++)
        printf("note: %s\n", proposal->notes[i].text);
    if (proposal->advise_only)
        puts("note: the site has Mode=advise, so a job gets this only with the flags below");
    if (!view->lacks_cluster)
        printf("\nthe same job in plain flags:\n  sbatch %s\n", view->flags);
}
