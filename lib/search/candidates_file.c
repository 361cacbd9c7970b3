#include "lib/search/candidates_file.h"

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

enum {
    LONGEST_NAME = 400,
    MOST_AXES = 32
};

bool rf_name_check(struct rf_yaml *yaml, size_t line, const char *name)
{
    struct rf_message printable = rf_message_of("%s", name);

    return (name[0] && strlen(printable.text) <= LONGEST_NAME &&
            rf_span_is(rf_span_of(name), printable.text)) ||
           RF_YAML_FAIL_AT(yaml, line, "'%.60s' is no name; give one line of 1 to %d bytes", name,
                           LONGEST_NAME);
}

static struct rf_candidate *add_candidate(struct rf_definition *definition, const yaml_node_t *node)
{
    struct rf_candidate *candidate = &definition->candidates[definition->candidate_count++];

    candidate->micro_batch = definition->micro_batch;
    candidate->line = rf_yaml_line(node);
    return candidate;
}

static bool read_candidate(struct rf_yaml *yaml, yaml_node_t *node,
                           struct rf_definition *definition)
{
    struct rf_field fields[] = {
        {.key = "name"}, {.key = "args"}, {.key = "micro_batch_size"}, {.key = "fixed"}, {0}};
    struct rf_candidate *candidate = add_candidate(definition, node);
    struct rf_text name = RF_TEXT(LONGEST_NAME + 1);

    if (!rf_yaml_fields(yaml, node, "a candidate", fields) ||
        !rf_yaml_text(yaml, fields[0], &candidate->name) ||
        !rf_yaml_words(yaml, fields[1], &candidate->args) ||
        !rf_yaml_count(yaml, fields[2], 1, RF_MAX_BATCH, &candidate->micro_batch) ||
        !rf_yaml_switch(yaml, fields[3], &candidate->is_fixed))
        return false;
    if (candidate->name)
        return true;
    if (!candidate->args.count)
        return RF_YAML_FAIL(yaml, node, "a candidate has no name; give it one");
    for (size_t i = 0; i < candidate->args.count; i++)
        rf_text_add(&name, "%s%s", i ? " " : "", candidate->args.items[i]);
    candidate->name = rf_strings_add(yaml->texts, rf_format("%s", name.data));
    return !name.cut ||
           RF_YAML_FAIL(yaml, node, "a candidate's args are too long to name it; give it a name");
}

struct axis {
    char *flag;
    yaml_node_t *values;
};

static bool check_values(struct rf_yaml *yaml, const yaml_node_t *key, const struct axis *axis)
{
    const char *unquoted = rf_yaml_unquoted(axis->values);

    if (!rf_yaml_length(axis->values) || (unquoted && !unquoted[0]))
        return RF_YAML_FAIL(yaml, key, "%.60s has no values; give a list", axis->flag);
    if (unquoted && strpbrk(unquoted, ", "))
        return RF_YAML_FAIL(
            yaml, key,
            "%.60s has '%.60s' for its values; put a list in brackets, or one value in quotes",
            axis->flag, unquoted);
    return rf_yaml_check_dash(yaml, key, axis->flag);
}

struct grid {
    struct axis axes[MOST_AXES + 1]; /* the last has no flag */
    size_t count;
    size_t mappings; /* that have been read */
};

/* The axes before `first_own` come from mappings of higher rank. */
static bool add_axis(struct rf_yaml *yaml, const yaml_node_t *key, struct axis axis,
                     size_t first_own, struct grid *grid)
{
    for (size_t i = 0; i < grid->count; i++)
        if (strcmp(grid->axes[i].flag, axis.flag) == 0)
            return i < first_own ||
                   RF_YAML_FAIL(yaml, key, "grid has the key '%.60s' twice; keep one", axis.flag);
    if (grid->count == MOST_AXES)
        return RF_YAML_FAIL(yaml, key, "grid has more than %d flags; move some to command",
                            MOST_AXES);
    grid->axes[grid->count++] = axis;
    return check_values(yaml, key, &axis);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_AXES
static bool read_axes(struct rf_yaml *yaml, yaml_node_t *node, struct grid *grid)
{
    size_t first_own = grid->count;
    yaml_node_t *merged = NULL;

    if (node->type != YAML_MAPPING_NODE ||
        node->data.mapping.pairs.start == node->data.mapping.pairs.top)
        return RF_YAML_FAIL(
            yaml, node,
            "grid has no flags; give them with their values, as in {--lr: [0.1, 0.01]}");
    if (++grid->mappings > MOST_AXES)
        return RF_YAML_FAIL(yaml, node, "grid merges more than %d mappings, or itself; use fewer",
                            MOST_AXES);
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        yaml_node_t *key = yaml_document_get_node(&yaml->document, pair->key);
        struct axis axis = {NULL, yaml_document_get_node(&yaml->document, pair->value)};
        bool merges = rf_span_is(rf_span_of(rf_yaml_unquoted(key)), "<<");

        if (merges && merged)
            return RF_YAML_FAIL(yaml, key, "grid has the key '<<' twice; keep one");
        if (merges)
            merged = axis.values;
        else if (!rf_yaml_text(yaml, (struct rf_field){"a flag of the grid", key}, &axis.flag) ||
                 !add_axis(yaml, key, axis, first_own, grid))
            return false;
    }
    for (size_t i = 0; i < rf_yaml_length(merged); i++)
        if (!read_axes(yaml, rf_yaml_item(yaml, merged, i), grid))
            return false;
    return true;
}

static bool count_points(struct rf_yaml *yaml, const struct axis *axes, size_t *points)
{
    for (*points = axes->flag != NULL; axes->flag; axes++) {
        *points *= rf_yaml_length(axes->values);
        if (*points > RF_MAX_CANDIDATES)
            return RF_YAML_FAIL(yaml, axes->values,
                                "the grid has more than %d points; use fewer values",
                                RF_MAX_CANDIDATES);
    }
    return true;
}

/* The last flag changes fastest. One that ends in '=' is joined to its value, as Hydra wants. */
static bool add_point(struct rf_yaml *yaml, const struct axis *axes, size_t point, size_t points,
                      struct rf_definition *definition)
{
    struct rf_candidate *candidate = add_candidate(definition, axes->values);
    struct rf_text name = RF_TEXT(LONGEST_NAME + 2); /* If it is cut, it is still too long. */

    for (const struct axis *axis = axes; axis->flag; axis++) {
        size_t count = rf_yaml_length(axis->values), length = strlen(axis->flag);
        bool joined = length && axis->flag[length - 1] == '=';
        struct rf_field field = {.key = "a value of the grid"};
        char *value = "";

        points /= count;
        field.node = rf_yaml_item(yaml, axis->values, point / points % count);
        if (!rf_yaml_text(yaml, field, &value) || !rf_yaml_check_dash(yaml, axis->values, value))
            return false;
        if (!joined)
            rf_strings_add_copy(&candidate->args, axis->flag);
        rf_strings_add(&candidate->args, rf_format("%s%s", joined ? axis->flag : "", value));
        rf_text_add(&name, "%s%s%s%s", axis == axes ? "" : ",",
                    axis->flag + strspn(axis->flag, "-+"), joined ? "" : "=", value);
    }
    candidate->name = rf_strings_add(yaml->texts, rf_format("%s", name.data));
    return rf_name_check(yaml, candidate->line, candidate->name);
}

static bool check_batch(struct rf_yaml *yaml, const struct rf_definition *definition,
                        const struct rf_candidate *candidate)
{
    uint32_t smallest = definition->sizes[0];

    for (uint32_t i = 0; i < definition->size_count; i++)
        if (rf_candidate_accumulation(definition, candidate, definition->sizes[i]))
            return true;
    if (!definition->global_batch || !candidate->micro_batch)
        return RF_YAML_FAIL_AT(
            yaml, candidate->line,
            "'%.60s' has no batch sizes; set global_batch_size and micro_batch_size "
            "under resources",
            candidate->name);
    return RF_YAML_FAIL_AT(
        yaml, candidate->line,
        "no world size keeps the global batch %u of '%.60s' with micro-batch %u; make "
        "the global batch a multiple of %llu, or change the micro-batch",
        definition->global_batch, candidate->name, candidate->micro_batch,
        (unsigned long long)smallest * candidate->micro_batch);
}

static int by_name(const void *left, const void *right)
{
    const struct rf_candidate *a = left, *b = right;
    int order = strcmp(a->name, b->name);

    return order ? order : RF_COMPARE(a->line, b->line);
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
    for (uint32_t i = 1; sound && i < count; i++)
        if (strcmp(sorted[i - 1].name, sorted[i].name) == 0)
            sound =
                RF_YAML_FAIL_AT(yaml, sorted[i].line,
                                "the candidate '%.60s' is also on line %zu; give each its own name",
                                sorted[i].name, sorted[i - 1].line);
    free(sorted);
    return sound;
}

bool rf_candidates_read(struct rf_yaml *yaml, yaml_node_t *grid, yaml_node_t *list,
                        struct rf_definition *definition)
{
    struct grid flags = {0};
    size_t points = 0, listed = rf_yaml_length(list);
    bool sound =
        !grid || (read_axes(yaml, grid, &flags) && count_points(yaml, flags.axes, &points));

    if (sound && (points + listed == 0 || points + listed > RF_MAX_CANDIDATES))
        sound = RF_YAML_FAIL(yaml, list,
                             "the search has %zu candidates; give 1 to %d, under "
                             "`candidates` or as a `grid`",
                             points + listed, RF_MAX_CANDIDATES);
    if (sound)
        definition->candidates = rf_allocate(points + listed, sizeof(struct rf_candidate));
    for (size_t i = 0; sound && i < points; i++)
        sound = add_point(yaml, flags.axes, i, points, definition);
    for (size_t i = 0; sound && i < listed; i++)
        sound = read_candidate(yaml, rf_yaml_item(yaml, list, i), definition);
    return sound && check_candidates(yaml, definition);
}
