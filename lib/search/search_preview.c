#include "lib/search/search_preview.h"

#include "lib/base/allocate.h"
#include "lib/search/scheduling.h"

static const char *const strategies[] = {"adaptive", "even_share", "single_gpu"};

static const char *strategy_of(const struct rf_definition *definition)
{
    return definition->pattern ? "stopping" : strategies[definition->strategy];
}

static struct rf_preview *preview_on(const struct rf_definition *definition, uint32_t nodes,
                                     uint32_t gpus_per_node, struct rf_capacity *capacity,
                                     struct rf_message *error)
{
    struct rf_wave_attempt *candidates =
        rf_allocate(definition->candidate_count, sizeof(*candidates));
    struct rf_preview *preview = NULL;

    *capacity = rf_capacity_of_nodes(definition, nodes, gpus_per_node, NULL, NULL);
    for (uint32_t i = 0; i < definition->candidate_count; i++) {
        candidates[i].sizes = rf_sizes_of(definition, &definition->candidates[i], capacity);
        candidates[i].is_baseline = definition->candidates[i].is_fixed;
    }
    if (rf_command_keeps_batch(definition, error) &&
        rf_capacity_suits(definition, capacity, error)) {
        uint32_t contestants = rf_contestant_count(definition);

        preview = definition->pattern
                      ? rf_preview_of_stopping(&definition->algorithm, capacity, contestants,
                                               definition->candidate_count - contestants)
                      : rf_preview_create(&definition->algorithm, definition->strategy, capacity,
                                          candidates, definition->candidate_count);
        rf_message_set(error, "out of memory");
    }
    free(candidates);
    return preview;
}

bool rf_search_numbers(const struct rf_definition *definition, struct rf_search_size *size,
                       struct rf_message *error)
{
    struct rf_capacity capacity;
    struct rf_preview *preview;

    *size = (struct rf_search_size){0, definition->workers, definition->origin,
                                    definition->loader_mode, definition->per_gpu - 1};
    if (!definition->gpus)
        return true;
    preview = preview_on(definition, 1, definition->gpus, &capacity, error);
    if (!preview)
        return false;
    size->gpus = preview->busiest_gpus;
    free(preview);
    return true;
}

struct rf_preview *rf_search_preview_create(const struct rf_definition *definition,
                                            struct rf_proposal *proposal, struct rf_message *error)
{
    const struct rf_grid *grid = &proposal->plan.layout.grid;
    struct rf_capacity capacity;
    struct rf_preview *preview =
        preview_on(definition, grid->nodes, grid->gpus_per_node, &capacity, error);
    struct rf_message warning;

    if (!preview)
        return NULL;
    /* The warning is about the GPUs that the file offers, and the job may be sized for fewer. */
    if (definition->gpus)
        capacity = rf_capacity_of_nodes(definition, 1, definition->gpus, NULL, NULL);
    if (rf_batch_holds_back(definition, &capacity, &warning))
        *rf_proposal_note(proposal) = warning;
    if (rf_executor_is_detached(definition->executor))
        rf_message_set(rf_proposal_note(proposal),
                       "the slurm executor submits jobs of its own; the CPUs are theirs together, "
                       "and `rankfit search` needs no job around it");
    return preview;
}

static uint32_t candidates_in(const struct rf_preview *preview, uint32_t rung)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < preview->wave_count; i++)
        count += preview->waves[i].rung == rung ? preview->waves[i].count : 0;
    return count;
}

static void print_waves(const struct rf_preview *preview, uint32_t rung, uint32_t per_gpu,
                        FILE *out)
{
    const char *separator = "";

    for (uint32_t i = 0, repeats; i < preview->wave_count; i += repeats) {
        const struct rf_wave *wave = &preview->waves[i];

        for (repeats = 1; i + repeats < preview->wave_count; repeats++)
            if (wave[repeats].rung != wave->rung || wave[repeats].count != wave->count ||
                wave[repeats].world_size != wave->world_size)
                break;
        if (wave->rung != rung)
            continue;
        fprintf(out, "%s%u x %u%s GPU%s", separator, wave->count, wave->world_size,
                per_gpu > 1 ? rf_message_of("/%u", per_gpu).text : "", rf_plural(wave->world_size));
        if (repeats > 1)
            fprintf(out, " (%u waves)", repeats);
        separator = i + repeats < preview->wave_count && wave[repeats].start == wave->start
                        ? " beside "
                        : ", then ";
    }
    fputc('\n', out);
}

void rf_search_preview_print(const struct rf_definition *definition,
                             const struct rf_preview *preview, FILE *out)
{
    const char *unit = definition->counts_steps ? "step" : "epoch";

    fprintf(out, "rung  to %-7s candidates  waves\n", unit);
    for (uint32_t rung = 0; rung < definition->algorithm.rung_count; rung++) {
        fprintf(out, "%4u  %10u %10u  ", rung + 1, definition->algorithm.targets[rung],
                candidates_in(preview, rung));
        if (definition->pattern)
            fprintf(out, "none; each %s %u GPU%s\n", rung ? "stays on its" : "starts on",
                    definition->sizes[0], rf_plural(definition->sizes[0]));
        else
            print_waves(preview, rung, definition->per_gpu, out);
    }
    if (definition->pattern)
        fputs("\neach candidate runs once, until it loses; after rung 1 the counts are averages",
              out);
    fprintf(out, "\n%s takes as long as %.4g %ss on one GPU, if %s, and at most %u GPU%s\n",
            strategy_of(definition), preview->length, unit,
            definition->per_gpu > 1 ? "sharing costs nothing" : "scaling is perfect",
            preview->busiest_gpus, rf_plural(preview->busiest_gpus));
}

json_object *rf_search_preview_json(const struct rf_definition *definition,
                                    const struct rf_preview *preview)
{
    json_object *search = json_object_new_object(), *rungs;

    rf_json_add_text(search, "strategy", strategy_of(definition));
    rf_json_add_number(search, "length", preview->length);
    rf_json_add_count(search, "busiest_gpus", preview->busiest_gpus);
    rf_json_add_count(search, "candidates_per_gpu", definition->per_gpu);
    rungs = rf_json_add_array(search, "rungs");
    for (uint32_t rung = 0; rung < definition->algorithm.rung_count; rung++) {
        json_object *entry = rf_json_append_object(rungs), *waves;

        rf_json_add_count(entry, "target", definition->algorithm.targets[rung]);
        rf_json_add_count(entry, "candidates", candidates_in(preview, rung));
        waves = rf_json_add_array(entry, "waves");
        for (const struct rf_wave *wave = preview->waves;
             wave < preview->waves + preview->wave_count; wave++) {
            json_object *item;

            if (wave->rung != rung)
                continue;
            item = rf_json_append_object(waves);
            rf_json_add_number(item, "start", wave->start);
            rf_json_add_count(item, "candidates", wave->count);
            rf_json_add_count(item, "world_size", wave->world_size);
        }
    }
    return search;
}

bool rf_search_job_size(const char *path, struct rf_search_size *size, struct rf_message *error)
{
    struct rf_definition *definition = rf_definition_read(path, error);
    bool sound = definition && rf_search_numbers(definition, size, error);

    if (sound && rf_executor_is_detached(definition->executor))
        sound = RF_FAIL(error,
                        "%s has the slurm executor, which submits its own jobs; run "
                        "`rankfit search` with no job around it",
                        path);
    rf_definition_destroy(definition);
    return sound;
}
