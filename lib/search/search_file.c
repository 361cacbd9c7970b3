/* Reads a search file into an rf_definition, with one function for each section. A new key is an
 * entry in its section's `fields`, and a line that reads it. */
#include "lib/base/allocate.h"
#include "lib/base/files.h"
#include "lib/search/candidates_file.h"
#include "lib/search/pattern.h"
#include "planner/ranks/launchers.h"

#define KEY(name)     \
    {                 \
        .key = (name) \
    }

enum {
    LARGEST_FILE = 8 << 20
};

static const struct rf_definition defaults = {
    .algorithm = {.promotion = {1, 2, 1}, .resumes = true},
    .workers = RF_UNSET,
    .loader_mode = RF_UNSET,
    .per_gpu = 1,
    .size_count = 5,
    .sizes = {1, 2, 4, 8, 16},
    .max_concurrent = RF_UNSET,
    .silence_seconds = 2 * 3600,
    .stop_seconds = 30,
    .retries = 3,
    .starts_warm = true,
};

static bool read_pattern(struct rf_yaml *yaml, struct rf_field field, char **text)
{
    struct rf_message error;
    struct rf_pattern *pattern;

    if (!rf_yaml_text(yaml, field, text) || !*text)
        return !field.node;
    pattern = rf_pattern_create(*text, &error);
    if (!pattern)
        return RF_YAML_FAIL(yaml, field.node, "%s", error.text);
    rf_pattern_destroy(pattern);
    return true;
}

static bool read_objective(struct rf_yaml *yaml, yaml_node_t *node,
                           struct rf_definition *definition)
{
    struct rf_field fields[] = {KEY("metric"), KEY("mode"), KEY("pattern"), {0}};
    uint32_t mode = 0;

    if (!rf_yaml_fields(yaml, node, "objective", fields) ||
        !rf_yaml_require(yaml, node, fields[0], "metric: validation_loss") ||
        !rf_yaml_require(yaml, node, fields[1], "mode: min") ||
        !rf_yaml_text(yaml, fields[0], &definition->metric) ||
        !read_pattern(yaml, fields[2], &definition->pattern) ||
        !rf_yaml_choice(yaml, fields[1], "min|max|minimize|maximize|minimise|maximise", &mode))
        return false;
    definition->maximise = mode % 2;
    return rf_name_check(yaml, rf_yaml_line(fields[0].node), definition->metric);
}

static bool read_rising(struct rf_yaml *yaml, struct rf_field field, uint32_t most_items,
                        uint32_t largest, uint32_t *numbers, uint32_t *count)
{
    size_t length = rf_yaml_length(field.node);

    if (!field.node)
        return true;
    if (rf_yaml_unquoted(field.node) && strpbrk(rf_yaml_unquoted(field.node), ", "))
        return RF_YAML_FAIL(yaml, field.node, "%s is not a list; use brackets, as in [1, 2, 4]",
                            field.key);
    if (length == 0 || length > most_items)
        return RF_YAML_FAIL(yaml, field.node, "%s has %zu entries; give 1 to %u", field.key, length,
                            most_items);
    for (*count = 0; *count < length; ++*count) {
        struct rf_field item = {field.key, rf_yaml_item(yaml, field.node, *count)};

        if (!rf_yaml_count(yaml, item, 1, largest, &numbers[*count]))
            return false;
        if (*count && numbers[*count] <= numbers[*count - 1])
            return RF_YAML_FAIL(yaml, item.node,
                                "%s has %u after %u; give rising numbers, as in [1, 2, 4]",
                                field.key, numbers[*count], numbers[*count - 1]);
    }
    return true;
}

static bool read_fraction(struct rf_yaml *yaml, struct rf_field field,
                          struct rf_promotion *promotion)
{
    char *text = NULL;

    return rf_yaml_text(yaml, field, &text) &&
           (!text || rf_promotion_set_fraction(promotion, rf_span_trim(rf_span_of(text))) ||
            RF_YAML_FAIL(yaml, field.node,
                         "%s is '%.60s'; give a number above 0 and up to 1, as in 0.5 or 1/3",
                         field.key, text));
}

static bool reads_unit(const char *text)
{
    struct rf_message unused;
    struct rf_pattern *pattern = rf_pattern_create(text, &unused);
    bool has_unit = rf_pattern_has_unit(pattern);

    rf_pattern_destroy(pattern);
    return has_unit;
}

static bool read_algorithm(struct rf_yaml *yaml, yaml_node_t *node,
                           struct rf_definition *definition)
{
    struct rf_field fields[] = {KEY("rungs"),
                                KEY("promotion_fraction"),
                                KEY("minimum_promoted"),
                                KEY("unit"),
                                KEY("resume"),
                                KEY("asynchronous"),
                                {0}};
    struct rf_algorithm *algorithm = &definition->algorithm;
    uint32_t unit = 0;
    bool sound =
        rf_yaml_fields(yaml, node, "algorithm", fields) &&
        rf_yaml_require(yaml, node, fields[0], "rungs: [1, 2, 4]") &&
        read_rising(yaml, fields[0], RF_MAX_RUNGS, INT32_MAX, algorithm->targets,
                    &algorithm->rung_count) &&
        read_fraction(yaml, fields[1], &algorithm->promotion) &&
        rf_yaml_count(yaml, fields[2], 1, RF_MAX_CANDIDATES, &algorithm->promotion.minimum) &&
        rf_yaml_choice(yaml, fields[3], "epoch|step|epochs|steps", &unit) &&
        rf_yaml_switch(yaml, fields[4], &algorithm->resumes) &&
        rf_yaml_switch(yaml, fields[5], &algorithm->is_asynchronous);

    definition->counts_steps = unit % 2;
    if (sound && definition->pattern && fields[4].node && algorithm->resumes)
        return RF_YAML_FAIL(yaml, fields[4].node,
                            "a script that objective.pattern reads runs once, without "
                            "checkpoints; remove resume");
    if (sound && definition->pattern && definition->counts_steps &&
        !reads_unit(definition->pattern))
        return RF_YAML_FAIL(yaml, fields[3].node,
                            "the pattern does not read the step; give it a group (?P<unit>\\d+), "
                            "or remove unit so that each match counts as an epoch");
    if (definition->pattern) /* It never waits, so it has no need to run ahead. */
        algorithm->resumes = algorithm->is_asynchronous = false;
    return sound;
}

static bool read_workers(struct rf_yaml *yaml, struct rf_field field,
                         struct rf_definition *definition)
{
    uint32_t unused;

    if (!field.node)
        return true;
    definition->origin =
        rf_yaml_choice(yaml, field, "auto", &unused) ? RF_ORIGIN_AUTO : RF_ORIGIN_NUMBER;
    return definition->origin == RF_ORIGIN_AUTO ||
           rf_yaml_count(yaml, field, 0, RF_MAX_WORKERS, &definition->workers) ||
           RF_FAIL(yaml->error, "%s, or auto", rf_message_of("%s", yaml->error->text).text);
}

static bool read_sharing(struct rf_yaml *yaml, struct rf_field field, struct rf_field strategy,
                         struct rf_definition *definition)
{
    if (!rf_yaml_count(yaml, field, 1, RF_MAX_PER_GPU, &definition->per_gpu))
        return false;
    if (definition->per_gpu == 1)
        return true;
    if (rf_executor_is_detached(definition->executor))
        return RF_YAML_FAIL(
            yaml, field.node,
            "jobs cannot share a GPU, so candidates_per_gpu cannot work with `type: "
            "slurm`; use slurm_allocation, in a job with --dp-search");
    if (definition->sizes[0] > 1 ||
        (strategy.node && definition->strategy != RF_STRATEGY_SINGLE_GPU))
        return RF_YAML_FAIL(yaml, field.node,
                            "a candidate that shares a GPU has one rank; leave out "
                            "candidates_per_gpu, or else the strategy and the world sizes");
    definition->strategy = RF_STRATEGY_SINGLE_GPU;
    return true;
}

/* `fields` are those of the resources. */
static bool read_world_size(struct rf_yaml *yaml, const struct rf_field *fields,
                            struct rf_field own, struct rf_definition *definition)
{
    const struct rf_field *other = fields[5].node   ? &fields[5]
                                   : fields[6].node ? &fields[6]
                                                    : fields;

    if (!definition->pattern)
        return !own.node ||
               RF_YAML_FAIL(yaml, own.node,
                            "world_size goes with objective.pattern; for candidates with "
                            "checkpoints, give one size in allowed_world_sizes");
    definition->size_count = definition->sizes[0] = 1;
    if (!rf_yaml_count(yaml, own, 1, RF_MAX_RANKS, definition->sizes))
        return false;
    if (other->node && (definition->strategy != RF_STRATEGY_SINGLE_GPU || definition->sizes[0] > 1))
        return RF_YAML_FAIL(yaml, other->node,
                            "a script that objective.pattern reads keeps one world size; remove "
                            "%s, and give world_size if it is not 1",
                            other->key);
    definition->strategy =
        definition->sizes[0] > 1 ? RF_STRATEGY_EVEN_SHARE : RF_STRATEGY_SINGLE_GPU;
    return !definition->gpus || definition->sizes[0] <= definition->gpus ||
           RF_YAML_FAIL(yaml, own.node, "world_size is %u, and gpus only %u; raise gpus",
                        definition->sizes[0], definition->gpus);
}

static bool read_resources(struct rf_yaml *yaml, yaml_node_t *node,
                           struct rf_definition *definition)
{
    struct rf_field fields[] = {KEY("strategy"),
                                KEY("gpus"),
                                KEY("workers"),
                                KEY("global_batch_size"),
                                KEY("micro_batch_size"),
                                KEY("max_world_size"),
                                KEY("allowed_world_sizes"),
                                KEY("loader"),
                                KEY("candidates_per_gpu"),
                                KEY("world_size"),
                                {0}};
    uint32_t strategy = RF_STRATEGY_ADAPTIVE, largest = RF_MAX_RANKS;

    if (!rf_yaml_fields(yaml, node, "resources", fields) ||
        !rf_yaml_choice(yaml, fields[0], "adaptive|even_share|single_gpu", &strategy) ||
        !rf_yaml_count(yaml, fields[1], 1, RF_MAX_RANKS, &definition->gpus) ||
        !read_workers(yaml, fields[2], definition) ||
        !rf_yaml_choice(yaml, fields[7], RF_LOADER_CHOICES, &definition->loader_mode) ||
        !rf_yaml_count(yaml, fields[3], 1, RF_MAX_BATCH, &definition->global_batch) ||
        !rf_yaml_count(yaml, fields[4], 1, RF_MAX_BATCH, &definition->micro_batch) ||
        !rf_yaml_count(yaml, fields[5], 1, RF_MAX_RANKS, &largest) ||
        !read_rising(yaml, fields[6], RF_MAX_SIZES, RF_MAX_RANKS, definition->sizes,
                     &definition->size_count))
        return false;
    definition->strategy = strategy;
    if (!read_world_size(yaml, fields, fields[9], definition) ||
        !read_sharing(yaml, fields[8], fields[0], definition))
        return false;
    if (definition->pattern)
        return true;
    if (definition->strategy == RF_STRATEGY_SINGLE_GPU) {
        definition->size_count = definition->sizes[0] = 1;
        return true;
    }
    while (definition->size_count && definition->sizes[definition->size_count - 1] > largest)
        definition->size_count--;
    if (definition->size_count == 0)
        return RF_YAML_FAIL(yaml, fields[5].node,
                            "max_world_size is below all allowed_world_sizes; raise it");
    return (definition->global_batch && definition->micro_batch) ||
           RF_YAML_FAIL(
               yaml, node,
               "a candidate can move to more GPUs only if its batch stays the same; set "
               "global_batch_size and micro_batch_size under resources, or strategy: single_gpu; "
               "for a script that only prints its metric, give objective.pattern");
}

/* No shell reads it, and a folder named ~ or $SCRATCH is never what was meant. */
static bool expand_path(struct rf_yaml *yaml, struct rf_field field, char **path)
{
    const char *home = getenv("HOME");
    char *typed = *path;

    if (typed[0] == '~' && typed[1] == '/' && home) {
        *path = rf_strings_add(yaml->texts, rf_format("%s%s", home, typed + 1));
        return true;
    }
    return (typed[0] && typed[0] != '~' && typed[0] != '$' && !strstr(typed, "/$")) ||
           RF_YAML_FAIL(yaml, field.node,
                        "%s is '%.60s', which no shell will expand; write the path out", field.key,
                        typed);
}

static bool read_path(struct rf_yaml *yaml, struct rf_field field, char **path)
{
    return rf_yaml_text(yaml, field, path) && (!*path || expand_path(yaml, field, path));
}

static bool read_slurm_keys(struct rf_yaml *yaml, const struct rf_field *fields,
                            struct rf_definition *definition)
{
    for (int key = 0; key < RF_SLURM_KEY_COUNT; key++) {
        if (fields[key].node && !rf_executor_is_detached(definition->executor))
            return RF_YAML_FAIL(
                yaml, fields[key].node, "only `type: slurm` takes %s; %s", fields[key].key,
                key >= RF_KEY_MODULE ? "load the module in the batch script, and begin `command` "
                                       "with apptainer exec"
                                     : "give it to sbatch or salloc");
        if (!(key == RF_KEY_IMAGE ? read_path : rf_yaml_text)(yaml, fields[key],
                                                              &definition->slurm[key]) ||
            (fields[key].node &&
             !rf_name_check(yaml, rf_yaml_line(fields[key].node), definition->slurm[key])))
            return false;
    }
    return true;
}

static bool add_mount(struct rf_yaml *yaml, struct rf_field field, struct rf_span typed,
                      char **mounts)
{
    char *mount = rf_strings_add(yaml->texts, rf_format("%.*s", (int)typed.length, typed.at));
    char *before = *mounts;

    if (!expand_path(yaml, field, &mount))
        return false;
    *mounts = before ? rf_format("%s,%s", before, mount) : rf_format("%s", mount);
    free(before);
    return true;
}

/* A list of mounts, or pyxis's own string with commas between them. */
static bool read_mounts(struct rf_yaml *yaml, struct rf_field field, char **mounts)
{
    bool sound = true;

    for (size_t i = 0; sound && i < rf_yaml_length(field.node); i++) {
        struct rf_field item = {field.key, rf_yaml_item(yaml, field.node, i)};
        char *text = NULL;

        sound = rf_yaml_text(yaml, item, &text);
        for (struct rf_span rest = rf_span_of(text), mount;
             sound && rf_span_next(&rest, ",", &mount);)
            sound =
                !rf_span_trim(mount).length || add_mount(yaml, item, rf_span_trim(mount), mounts);
    }
    return sound;
}

static bool read_container(struct rf_yaml *yaml, const struct rf_field *fields,
                           struct rf_definition *definition)
{
    const struct rf_field *detail = fields[1].node ? &fields[1] : &fields[2];

    if (!fields[0].node && detail->node)
        return RF_YAML_FAIL(yaml, detail->node, "%s needs a container; add container_image",
                            detail->key);
    if (fields[0].node && definition->slurm[RF_KEY_IMAGE])
        return RF_YAML_FAIL(yaml, fields[0].node,
                            "container_image is for pyxis and image for Apptainer; keep one");
    return read_path(yaml, fields[0], &definition->container_image) &&
           read_mounts(yaml, fields[1], &definition->container_mounts) &&
           read_path(yaml, fields[2], &definition->container_workdir);
}

static bool read_executor(struct rf_yaml *yaml, yaml_node_t *node, struct rf_definition *definition)
{
    /* From "partition" to "image", in the order of rf_slurm_key. */
    struct rf_field fields[] = {KEY("type"),
                                KEY("output_dir"),
                                KEY("max_concurrent"),
                                KEY("node_setup"),
                                KEY("silence_limit"),
                                KEY("stop_limit"),
                                KEY("retries"),
                                KEY("warm_start"),
                                KEY("partition"),
                                KEY("account"),
                                KEY("qos"),
                                KEY("time"),
                                KEY("memory"),
                                KEY("apptainer_module"),
                                KEY("image"),
                                KEY("container_image"),
                                KEY("container_mounts"),
                                KEY("container_workdir"),
                                {0}};
    uint32_t type = RF_UNSET;

    if (!rf_yaml_fields(yaml, node, "executor", fields) ||
        !rf_yaml_choice(yaml, fields[0], rf_executor_names, &type))
        return false;
    definition->executor = type == RF_UNSET ? NULL : rf_executors[type];
    return read_path(yaml, fields[1], &definition->output_dir) &&
           rf_yaml_count(yaml, fields[2], 1, RF_MAX_RANKS, &definition->max_concurrent) &&
           rf_yaml_words(yaml, fields[3], &definition->node_setup) &&
           rf_yaml_seconds(yaml, fields[4], &definition->silence_seconds) &&
           rf_yaml_seconds(yaml, fields[5], &definition->stop_seconds) &&
           rf_yaml_count(yaml, fields[6], 0, 1000, &definition->retries) &&
           rf_yaml_switch(yaml, fields[7], &definition->starts_warm) &&
           read_slurm_keys(yaml, fields + 8, definition) &&
           read_container(yaml, fields + 8 + RF_SLURM_KEY_COUNT, definition);
}

static bool read_command(struct rf_yaml *yaml, struct rf_field field, struct rf_strings *command)
{
    if (!rf_yaml_words(yaml, field, command))
        return false;
    if (!command->count || !command->items[0][0])
        return RF_YAML_FAIL(yaml, field.node,
                            "command is missing; add it, as in `command: [python, train.py]`");
    if (command->items[0][strcspn(command->items[0], "=/")] == '=')
        return RF_YAML_FAIL(
            yaml, field.node,
            "no shell reads command, so '%.60s' would be the program; put `env` before it",
            command->items[0]);
    return !rf_launcher_in(command->items) ||
           RF_YAML_FAIL(yaml, field.node,
                        "the search starts each rank itself, as %s would; use [python, SCRIPT], "
                        "and give the number of ranks under resources",
                        rf_launcher_in(command->items));
}

static char *stem_of(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    int length = dot && dot > name ? (int)(dot - name) : (int)strlen(name);

    return rf_format("%s", rf_message_of("%.*s", length, name).text);
}

static bool read_search(struct rf_yaml *yaml, struct rf_definition *definition)
{
    struct rf_field fields[] = {
        KEY("name"),     KEY("command"), KEY("objective"),  KEY("algorithm"), KEY("resources"),
        KEY("executor"), KEY("grid"),    KEY("candidates"), KEY("sample"),    {0}};
    yaml_node_t *root = yaml_document_get_root_node(&yaml->document);

    if (!rf_yaml_fields(yaml, root, "a search file", fields) ||
        !rf_yaml_text(yaml, fields[0], &definition->name))
        return false;
    if (!definition->name)
        definition->name = rf_strings_add(yaml->texts, stem_of(yaml->file));
    return rf_name_check(yaml, rf_yaml_line(fields[0].node), definition->name) &&
           read_command(yaml, fields[1], &definition->command) &&
           rf_yaml_require(yaml, root, fields[2],
                           "objective: {metric: validation_loss, mode: min}") &&
           read_objective(yaml, fields[2].node, definition) &&
           rf_yaml_require(yaml, root, fields[3], "algorithm: {rungs: [1, 2, 4]}") &&
           read_algorithm(yaml, fields[3].node, definition) &&
           read_executor(yaml, fields[5].node, definition) &&
           read_resources(yaml, fields[4].node, definition) &&
           rf_candidates_read(yaml, fields[6].node, fields[7].node, fields[8].node, definition);
}

struct rf_definition *rf_definition_read(const char *path, struct rf_message *error)
{
    struct rf_definition *definition = rf_allocate(1, sizeof(*definition));
    struct rf_yaml yaml = {.file = path, .error = error, .texts = &definition->texts};
    bool sound;

    *definition = defaults;
    definition->source = rf_file_read(path, LARGEST_FILE, &definition->source_size, error);
    sound = definition->source &&
            rf_yaml_open(&yaml, definition->source, definition->source_size) &&
            read_search(&yaml, definition);
    rf_yaml_close(&yaml);
    if (sound)
        return definition;
    rf_definition_destroy(definition);
    return NULL;
}
