#include "cli/search/candidates_file.h"

#include "cli/command.h"

enum {
    LONGEST_NAME = 400,
    MOST_AXES = 32
};

bool rf_name_check(struct rf_yaml *yaml, size_t line, const char *name)
{
    struct rf_message shown;

    rf_message_set(&shown, "%s", name);
    if (name[0] && strlen(name) <= LONGEST_NAME && strcmp(shown.text, name) == 0)
        return true;
    rf_yaml_describe(yaml, line, "'%.60s' is no name; give one line of 1 to %d bytes", name,
                     LONGEST_NAME);
    return false;
}

static struct rf_candidate *add_candidate(struct rf_definition *definition, const yaml_node_t *node)
{
    struct rf_candidate *candidate = &definition->candidates[definition->candidate_count++];

    candidate->micro_batch = definition->micro_batch;
    candidate->line = rf_yaml_line(node);
    return candidate;
}

static void append(char **text, const char *separator, const char *more)
{
    char *longer = rf_format("%s%s%s", *text ? *text : "", *text ? separator : "", more);

    free(*text);
    *text = longer;
}

static bool read_candidate(struct rf_yaml *yaml, yaml_node_t *node,
                           struct rf_definition *definition)
{
    struct rf_field fields[] = {
        {.key = "name"}, {.key = "args"}, {.key = "micro_batch_size"}, {.key = "fixed"}, {0}};
    struct rf_candidate *candidate = add_candidate(definition, node);

    if (!rf_yaml_fields(yaml, node, "a candidate", fields) ||
        !rf_yaml_text(yaml, fields[0], &candidate->name) ||
        !rf_yaml_words(yaml, fields[1], &candidate->args) ||
        !rf_yaml_count(yaml, fields[2], 1, RF_MAX_BATCH, &candidate->micro_batch) ||
        !rf_yaml_switch(yaml, fields[3], &candidate->is_fixed))
        return false;
    for (size_t i = 0; !fields[0].node && i < candidate->args.count; i++)
        append(&candidate->name, " ", candidate->args.items[i]);
    return candidate->name || RF_YAML_FAIL(yaml, node, "a candidate has no name; give it one");
}

struct axis {
    char *flag;
    yaml_node_t *values;
};

static bool read_axes(struct rf_yaml *yaml, yaml_node_t *grid, struct axis *axes, size_t *points)
{
    yaml_node_pair_t *pairs = grid->data.mapping.pairs.start;

    if (grid->type != YAML_MAPPING_NODE || pairs == grid->data.mapping.pairs.top ||
        grid->data.mapping.pairs.top - pairs > MOST_AXES)
        return RF_YAML_FAIL(yaml, grid,
                            "grid needs 1 to %d flags with their values, as in {--lr: [0.1, 0.01]}",
                            MOST_AXES);
    *points = 1;
    for (size_t i = 0; pairs + i < grid->data.mapping.pairs.top; i++) {
        yaml_node_t *key = yaml_document_get_node(&yaml->document, pairs[i].key);
        yaml_node_t *values = yaml_document_get_node(&yaml->document, pairs[i].value);

        axes[i].values = values;
        if (!rf_yaml_text(yaml, (struct rf_field){"a flag of the grid", key}, &axes[i].flag))
            return false;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(axes[earlier].flag, axes[i].flag) == 0)
                return RF_YAML_FAIL(yaml, key, "grid has the key '%.60s' twice; keep one",
                                    axes[i].flag);
        if (!rf_yaml_length(values) ||
            (values->type == YAML_SCALAR_NODE && !values->data.scalar.length))
            return RF_YAML_FAIL(yaml, key, "%.60s has no values; give a list", axes[i].flag);
        *points *= rf_yaml_length(values);
        if (*points > RF_MAX_CANDIDATES)
            return RF_YAML_FAIL(yaml, key, "the grid has more than %d points; use fewer values",
                                RF_MAX_CANDIDATES);
    }
    return true;
}

/* The last flag changes fastest. One that ends in '=' is joined to its value, as Hydra wants. */
static bool add_point(struct rf_yaml *yaml, const struct axis *axes, size_t point, size_t points,
                      struct rf_definition *definition)
{
    struct rf_candidate *candidate = add_candidate(definition, axes->values);

    for (const struct axis *axis = axes; axis->flag; axis++) {
        size_t count = rf_yaml_length(axis->values), length = strlen(axis->flag);
        bool joined = length && axis->flag[length - 1] == '=';
        char *value = NULL;

        points /= count;
        if (!rf_yaml_text(
                yaml,
                (struct rf_field){"a value of the grid",
                                  rf_yaml_item(yaml, axis->values, point / points % count)},
                &value))
            return false;
        if (!joined)
            rf_words_add_copy(&candidate->args, axis->flag);
        rf_words_add(&candidate->args, rf_format("%s%s", joined ? axis->flag : "", value));
        append(&candidate->name, ",", axis->flag + strspn(axis->flag, "-+"));
        append(&candidate->name, joined ? "" : "=", value);
        free(value);
    }
    return true;
}

static bool check_batch(struct rf_yaml *yaml, const struct rf_definition *definition,
                        const struct rf_candidate *candidate)
{
    uint32_t smallest = definition->sizes[0];

    for (uint32_t i = 0; i < definition->size_count; i++)
        if (rf_candidate_accumulation(definition, candidate, definition->sizes[i]))
            return true;
    if (!definition->global_batch || !candidate->micro_batch) {
        rf_yaml_describe(yaml, candidate->line,
                         "'%.60s' has no batch sizes; set global_batch_size and micro_batch_size "
                         "under resources",
                         candidate->name);
        return false;
    }
    rf_yaml_describe(yaml, candidate->line,
                     "no world size keeps the global batch %u of '%.60s' with micro-batch %u; make "
                     "the global batch a multiple of %llu, or change the micro-batch",
                     definition->global_batch, candidate->name, candidate->micro_batch,
                     (unsigned long long)smallest * candidate->micro_batch);
    return false;
}

static int by_name(const void *left, const void *right)
{
    const struct rf_candidate *a = left, *b = right;
    int order = strcmp(a->name, b->name);

    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static bool check_candidates(struct rf_yaml *yaml, const struct rf_definition *definition)
{
    uint32_t count = definition->candidate_count;
    struct rf_candidate *sorted = rf_allocate(count, sizeof(*sorted));
    bool sound = true;

    for (uint32_t i = 0; sound && i < count; i++) {
        sorted[i] = definition->candidates[i];
        sound = rf_name_check(yaml, sorted[i].line, sorted[i].name) &&
                check_batch(yaml, definition, &sorted[i]);
    }
    if (sound)
        qsort(sorted, count, sizeof(*sorted), by_name);
    for (uint32_t i = 1; sound && i < count; i++) {
        sound = strcmp(sorted[i - 1].name, sorted[i].name) != 0;
        if (!sound)
            rf_yaml_describe(yaml, sorted[i].line,
                             "the candidate '%.60s' is also on line %zu; give each its own name",
                             sorted[i].name, sorted[i - 1].line);
    }
    free(sorted);
    return sound;
}

bool rf_candidates_read(struct rf_yaml *yaml, yaml_node_t *grid, yaml_node_t *list,
                        struct rf_definition *definition)
{
    struct axis axes[MOST_AXES + 1] = {0};
    size_t points = 0, listed = rf_yaml_length(list);
    bool sound = !grid || read_axes(yaml, grid, axes, &points);

    if (sound && (points + listed == 0 || points + listed > RF_MAX_CANDIDATES))
        sound = RF_YAML_FAIL(yaml, list,
                             "the search has %zu candidates; give 1 to %d, under "
                             "`candidates` or as a `grid`",
                             points + listed, RF_MAX_CANDIDATES);
    if (sound)
        definition->candidates = rf_allocate(points + listed, sizeof(struct rf_candidate));
    for (size_t i = 0; sound && i < points; i++)
        sound = add_point(yaml, axes, i, points, definition);
    for (size_t i = 0; sound && i < listed; i++)
        sound = read_candidate(yaml, rf_yaml_item(yaml, list, i), definition);
    for (struct axis *axis = axes; axis->flag; axis++)
        free(axis->flag);
    return sound && check_candidates(yaml, definition);
}
