#include "lib/search/candidates_file.h"

#include <math.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/cells.h"
#include "lib/base/json_values.h"
#include "lib/search/sample.h"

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

/* A flag that ends in '=' is joined to its value, as Hydra wants. */
static bool is_joined(const char *flag)
{
    return flag[0] && flag[strlen(flag) - 1] == '=';
}

char *rf_parameter_name(const char *flag)
{
    const char *name = flag + strspn(flag, "-+");

    return rf_format("%.*s", (int)strlen(name) - is_joined(name), name);
}

struct axis {
    char *flag;
    yaml_node_t *values;
    char *name;
    struct rf_distribution distribution;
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

static char *item_of(struct rf_yaml *yaml, const struct axis *axis, size_t index)
{
    struct rf_message what = rf_message_of("a value of %.60s", axis->flag);
    struct rf_field field = {what.text, rf_yaml_item(yaml, axis->values, index)};
    char *value = NULL;

    return rf_yaml_text(yaml, field, &value) && rf_yaml_check_dash(yaml, field.node, value) ? value
                                                                                            : NULL;
}

/* The flags of `grid` or of `sample`. */
struct space {
    const char *what;
    bool takes_ranges;
    struct axis axes[MOST_AXES];
    size_t count;
    size_t mappings; /* that have been read */
};

/* The axes before `first_own` come from mappings of higher rank. */
static bool add_axis(struct rf_yaml *yaml, const yaml_node_t *key, struct axis axis,
                     size_t first_own, struct space *space)
{
    if (axis.flag[0] && !rf_name_check(yaml, rf_yaml_line(key), axis.flag))
        return false;
    axis.name = rf_strings_add(yaml->texts, rf_parameter_name(axis.flag));
    for (size_t i = 0; i < space->count; i++) {
        if (strcmp(space->axes[i].flag, axis.flag) == 0)
            return i < first_own ||
                   RF_YAML_FAIL(yaml, key, "%s has the key '%.60s' twice; keep one", space->what,
                                axis.flag);
        if (strcmp(space->axes[i].name, axis.name) == 0) /* as with -b and --b */
            axis.name = axis.flag;
    }
    if (space->count == MOST_AXES)
        return RF_YAML_FAIL(yaml, key, "%s has more than %d flags; move some to command",
                            space->what, MOST_AXES);
    axis.distribution.high = (double)rf_yaml_length(axis.values) - 1;
    if (!check_values(yaml, key, &axis) ||
        (space->takes_ranges &&
         !rf_distribution_read(yaml, (struct rf_field){axis.flag, axis.values},
                               &axis.distribution)))
        return false;
    /* An item that no draw picks must not wait for a larger count to be refused. */
    for (size_t i = 0; axis.distribution.kind == RF_CHOICE && i < rf_yaml_length(axis.values); i++)
        if (!item_of(yaml, &axis, i))
            return false;
    space->axes[space->count++] = axis;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_AXES
static bool read_axes(struct rf_yaml *yaml, yaml_node_t *node, struct space *space)
{
    size_t first_own = space->count;
    yaml_node_t *merged = NULL;

    if (node->type != YAML_MAPPING_NODE ||
        node->data.mapping.pairs.start == node->data.mapping.pairs.top)
        return RF_YAML_FAIL(
            yaml, node, "%s has no flags; give them with their values, as in {--lr: [0.1, 0.01]}",
            space->what);
    if (++space->mappings > MOST_AXES)
        return RF_YAML_FAIL(yaml, node, "%s merges more than %d mappings, or itself; use fewer",
                            space->what, MOST_AXES);
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        yaml_node_t *key = yaml_document_get_node(&yaml->document, pair->key);
        struct axis axis = {.values = yaml_document_get_node(&yaml->document, pair->value)};
        bool merges = rf_span_is(rf_span_of(rf_yaml_unquoted(key)), "<<");

        if (merges && merged)
            return RF_YAML_FAIL(yaml, key, "%s has the key '<<' twice; keep one", space->what);
        if (merges)
            merged = axis.values;
        else if (!rf_yaml_text(yaml, (struct rf_field){"a flag", key}, &axis.flag) ||
                 !add_axis(yaml, key, axis, first_own, space))
            return false;
    }
    for (size_t i = 0; i < rf_yaml_length(merged); i++)
        if (!read_axes(yaml, rf_yaml_item(yaml, merged, i), space))
            return false;
    return true;
}

static double size_of(const struct space *space)
{
    double size = space->count > 0;

    for (size_t i = 0; i < space->count; i++)
        size *= rf_distribution_size(&space->axes[i].distribution);
    return size;
}

static bool set_value(struct rf_yaml *yaml, const struct axis *axis, double drawn,
                      struct rf_candidate *candidate)
{
    bool joined = is_joined(axis->flag);
    char *value = axis->distribution.kind == RF_CHOICE
                      ? item_of(yaml, axis, (size_t)drawn)
                      : rf_strings_add(yaml->texts, rf_draw_text(&axis->distribution, drawn));

    if (!value)
        return false;
    if (!joined)
        rf_strings_add_copy(&candidate->args, axis->flag);
    rf_strings_add(&candidate->args, rf_format("%s%s", joined ? axis->flag : "", value));
    RF_STRINGS_ADD(&candidate->parameters, axis->name, value);
    return true;
}

/* Has the labels from `first` on show the values that vary, and says in a legend whose they are. */
static void show_values(const struct space *space, uint32_t first, const char *label,
                        struct rf_definition *definition)
{
    char *legend = NULL;

    for (size_t i = 0; i < space->count; i++) {
        if (rf_distribution_size(&space->axes[i].distribution) == 1 && size_of(space) > 1)
            continue;
        legend = rf_join(legend, ", ", space->axes[i].name);
        for (struct rf_candidate *candidate = definition->candidates + first;
             candidate < definition->candidates + definition->candidate_count; candidate++)
            candidate->values =
                rf_join(candidate->values, ",", candidate->parameters.items[2 * i + 1]);
    }
    rf_strings_add(&definition->legends, rf_format("after %s: %s", label, legend));
    free(legend);
}

/* The last flag changes fastest. */
static bool add_points(struct rf_yaml *yaml, const struct space *grid,
                       struct rf_definition *definition)
{
    size_t points = (size_t)size_of(grid);
    bool has_long_names = false;

    for (size_t point = 0; point < points; point++) {
        struct rf_candidate *candidate = add_candidate(definition, grid->axes->values);
        struct rf_text name = RF_TEXT(LONGEST_NAME + 2); /* If it is cut, it is still too long. */

        for (size_t i = 0, stride = points; i < grid->count; i++) {
            size_t count = rf_yaml_length(grid->axes[i].values);
            const char *flag = grid->axes[i].flag + strspn(grid->axes[i].flag, "-+");

            stride /= count;
            if (!set_value(yaml, &grid->axes[i], (double)(point / stride % count), candidate))
                return false;
            rf_text_add(&name, "%s%s%s%s", i ? "," : "", flag, is_joined(flag) ? "" : "=",
                        candidate->parameters.items[2 * i + 1]);
        }
        candidate->name = rf_strings_add(yaml->texts, rf_format("%s", name.data));
        if (!rf_name_check(yaml, candidate->line, candidate->name))
            return false;
        has_long_names |= rf_columns_of(name.data) > RF_WIDEST_LABEL;
    }
    if (has_long_names)
        show_values(grid, 0, "#N", definition);
    return true;
}

struct sample {
    struct space space;
    uint32_t count, seed;
};

static bool read_sample(struct rf_yaml *yaml, yaml_node_t *node, struct sample *sample)
{
    struct rf_field fields[] = {{.key = "count"}, {.key = "seed"}, {.key = "parameters"}, {0}};

    if (!rf_yaml_fields(yaml, node, "sample", fields) ||
        !rf_yaml_require(yaml, node, fields[0], "count: 64") ||
        !rf_yaml_require(yaml, node, fields[2], "parameters: {--lr: {log_uniform: [1e-5, 0.1]}}") ||
        !rf_yaml_count(yaml, fields[0], 1, RF_MAX_CANDIDATES, &sample->count) ||
        !rf_yaml_count(yaml, fields[1], 0, UINT32_MAX, &sample->seed) ||
        !read_axes(yaml, fields[2].node, &sample->space))
        return false;
    return sample->count <= size_of(&sample->space) ||
           RF_YAML_FAIL(yaml, fields[0].node,
                        "count is %u, but the parameters allow only %.0f different candidates; "
                        "lower it, or add values",
                        sample->count, size_of(&sample->space));
}

/* A draw that repeats an earlier one is passed over, as it would only train the same again. */
static bool add_draws(struct rf_yaml *yaml, const struct sample *sample,
                      struct rf_definition *definition)
{
    const struct space *space = &sample->space;
    json_object *seen = json_object_new_object();
    uint32_t first = definition->candidate_count;
    bool sound = true;

    for (uint64_t number = 0; sound && definition->candidate_count < first + sample->count;
         number++) {
        struct rf_text key = RF_TEXT(32 * (size_t)MOST_AXES);
        struct rf_candidate *candidate;
        double drawn[MOST_AXES];

        for (size_t i = 0; i < space->count; i++) {
            drawn[i] =
                rf_draw(&space->axes[i].distribution, sample->seed, space->axes[i].name, number);
            rf_text_add(&key, "%a,", drawn[i]);
        }
        if (isfinite(size_of(space)) && json_object_object_get_ex(seen, key.data, NULL))
            continue;
        json_object_object_add(seen, key.data, NULL);
        candidate = add_candidate(definition, space->axes->values);
        candidate->is_drawn = true;
        candidate->name = rf_strings_add(
            yaml->texts, rf_format("sample-%u", definition->candidate_count - first));
        for (size_t i = 0; sound && i < space->count; i++)
            sound = set_value(yaml, &space->axes[i], drawn[i], candidate);
    }
    json_object_put(seen);
    for (const struct axis *axis = space->axes; axis < space->axes + space->count; axis++)
        if (axis->distribution.kind >= RF_UNIFORM)
            RF_STRINGS_ADD(&definition->ranges, axis->name,
                           axis->distribution.kind == RF_LOG_UNIFORM ? "log" : "linear");
    if (sound)
        show_values(space, first, "sample-N", definition);
    return sound;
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
                        yaml_node_t *sample, struct rf_definition *definition)
{
    struct space points = {.what = "grid"};
    struct sample draws = {.space = {.what = "sample", .takes_ranges = true}};
    size_t count;
    bool sound;

    if ((grid && !read_axes(yaml, grid, &points)) || (sample && !read_sample(yaml, sample, &draws)))
        return false;
    if (size_of(&points) > RF_MAX_CANDIDATES)
        return RF_YAML_FAIL(yaml, grid,
                            "the grid has more than %d points; use fewer values, or sample",
                            RF_MAX_CANDIDATES);
    count = (size_t)size_of(&points) + rf_yaml_length(list) + draws.count;
    if (count == 0 || count > RF_MAX_CANDIDATES)
        return RF_YAML_FAIL(yaml, sample ? sample : list,
                            "the search has %zu candidates; give 1 to %d, under `candidates`, as a "
                            "`grid` or as a `sample`",
                            count, RF_MAX_CANDIDATES);
    definition->candidates = rf_allocate(count, sizeof(struct rf_candidate));
    sound = add_points(yaml, &points, definition);
    for (size_t i = 0; sound && i < rf_yaml_length(list); i++)
        sound = read_candidate(yaml, rf_yaml_item(yaml, list, i), definition);
    if (!sound || (sample && !add_draws(yaml, &draws, definition)) ||
        !check_candidates(yaml, definition))
        return false;
    rf_definition_label(definition);
    return true;
}
