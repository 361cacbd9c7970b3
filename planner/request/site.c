#include "planner/request/site.h"

#include <stdlib.h>
#include <string.h>

#include "planner/request/request.h"
#include "planner/request/site_keys.h"
#include "planner/request/site_lines.h"

struct parser {
    const char *file;
    struct rf_site_reader reader;
    struct rf_site_keys global;
    struct rf_site_keys inherited; /* from PartitionName=DEFAULT, as in slurm.conf */
    struct rf_site_keys *lines;
    uint32_t line_count;
    uint32_t error_line;
    size_t partition_indent; /* SIZE_MAX unless the last line with keys was a partition line */
    struct rf_message warning;
};

static bool start_partition(struct parser *parser, const struct rf_site_pair *pair,
                            struct rf_site_keys **target, struct rf_message *error)
{
    struct rf_site_keys *lines;

    if (rf_span_is_any_case(pair->value, "DEFAULT")) {
        *target = &parser->inherited;
        return true;
    }
    if (parser->line_count == RF_MAX_SITE_LINES)
        return RF_FAIL(error, "more than %d partition lines; remove those without GPUs",
                       RF_MAX_SITE_LINES);
    lines = realloc(parser->lines, (parser->line_count + 1) * sizeof(*lines));
    if (!lines)
        return RF_FAIL(error, "out of memory");
    parser->lines = lines;
    *target = &lines[parser->line_count++];
    **target = parser->inherited;
    (*target)->values.line = pair->line;
    return true;
}

/* `*target` is NULL at the start of a line; `line` collects that line's own keys. */
static bool take_pair(struct parser *parser, const struct rf_site_pair *pair,
                      struct rf_site_keys **target, struct rf_site_keys *line,
                      struct rf_message *error)
{
    bool names_partition = rf_span_is_any_case(pair->key, "PartitionName");
    bool repeated = false;

    if (names_partition && *target)
        return RF_FAIL(error, "PartitionName is not first on its line; move it to the front");
    if (names_partition && !start_partition(parser, pair, target, error))
        return false;
    /* Taken for a global key, it would change every partition without a word. */
    if (!*target && pair->indent > parser->partition_indent)
        return RF_FAIL(error,
                       "%.*s is indented under a PartitionName line; end the line before with \\, "
                       "or remove the indent to set it for all partitions",
                       RF_SHOWN(pair->key));
    if (names_partition || !*target)
        parser->partition_indent = names_partition ? pair->indent : SIZE_MAX;
    if (!*target)
        *target = &parser->global;
    if (*target != &parser->global) {
        if (!rf_site_keys_set(line, pair->key, pair->value, &repeated, error))
            return false;
        rf_site_keys_apply(line, &(*target)->values);
        (*target)->given |= line->given;
    } else if (rf_span_is_any_case(pair->key, "Default") ||
               rf_span_is_any_case(pair->key, "GpuType")) {
        return RF_FAIL(error,
                       "%.*s belongs on a PartitionName line; move it there, "
                       "or end the line before with \\",
                       RF_SHOWN(pair->key));
    } else if (!rf_site_keys_set(*target, pair->key, pair->value, &repeated, error)) {
        return false;
    }
    if (repeated && !parser->warning.text[0])
        rf_message_set(&parser->warning, "%s:%u: %.*s is given again, and the last value counts",
                       parser->file, pair->line, RF_SHOWN(pair->key));
    return true;
}

static bool read_lines(struct parser *parser, struct rf_message *error)
{
    struct rf_site_keys *target = NULL, line = {0};
    struct rf_site_pair pair = {0};

    for (;;) {
        enum rf_site_token token = rf_site_reader_next(&parser->reader, &pair, error);

        parser->error_line = pair.line;
        if (token == RF_SITE_FILE_END)
            return true;
        if (token == RF_SITE_LINE_END) {
            target = NULL;
            line.given = 0;
        } else if (token == RF_SITE_BROKEN || !take_pair(parser, &pair, &target, &line, error)) {
            return false;
        }
    }
}

static bool check_shape(const struct rf_partition *partition, struct rf_message *error)
{
    if (partition->gpus_per_node == RF_UNSET && partition->cpus_per_node == RF_UNSET)
        return true;
    if (partition->gpus_per_node == RF_UNSET)
        return RF_FAIL(error, "partition %s has no GpusPerNode; add it", partition->name);
    if (partition->cpus_per_node == RF_UNSET)
        return RF_FAIL(error, "partition %s has no CpusPerNode; add it", partition->name);
    if (partition->cpus_per_node < partition->threads_per_core)
        return RF_FAIL(error, "CpusPerNode=%u is less than one core; count threads, not cores",
                       partition->cpus_per_node);
    if (partition->max_cpus_per_gpu < partition->threads_per_core)
        return RF_FAIL(error, "MaxCpusPerGpu=%u is less than one core; give at least %u",
                       partition->max_cpus_per_gpu, partition->threads_per_core);
    return true;
}

static bool check_pair(const struct rf_partition *earlier, const struct rf_partition *later,
                       struct rf_message *error)
{
    bool same_name = strcmp(earlier->name, later->name) == 0;

    if (same_name && strcmp(earlier->gpu_type, later->gpu_type) == 0)
        return RF_FAIL(error,
                       "partition %s is already on line %u; remove one line, "
                       "or give each its own GpuType",
                       later->name, earlier->line);
    if (!same_name && earlier->is_default && later->is_default)
        return RF_FAIL(error,
                       "%s on line %u is already the default partition; keep one Default=YES",
                       earlier->name, earlier->line);
    return true;
}

static bool fill_site(struct parser *parser, struct rf_site *site, struct rf_message *error)
{
    site->global = rf_site_defaults;
    rf_site_keys_apply(&parser->global, &site->global);
    site->warning = parser->warning;
    site->partition_count = parser->line_count;
    for (uint32_t i = 0; i < parser->line_count; i++) {
        struct rf_partition *partition = &site->partitions[i];

        *partition = site->global;
        rf_site_keys_apply(&parser->lines[i], partition);
        parser->error_line = partition->line = parser->lines[i].values.line;
        if (!check_shape(partition, error))
            return false;
        for (uint32_t j = 0; j < i; j++)
            if (!check_pair(&site->partitions[j], partition, error))
                return false;
    }
    return true;
}

struct rf_site *rf_site_create(struct rf_span text, const char *file, struct rf_message *error)
{
    struct parser parser = {.file = file, .partition_indent = SIZE_MAX};
    struct rf_site *site = NULL;
    bool sound = rf_site_reader_open(&parser.reader, text, error);

    parser.error_line = parser.reader.line;
    if (sound && read_lines(&parser, error)) {
        site = malloc(sizeof(*site) + parser.line_count * sizeof(site->partitions[0]));
        sound = site ? fill_site(&parser, site, error) : RF_FAIL(error, "out of memory");
    }
    if (!site || !sound) {
        rf_message_locate(error, file, parser.error_line);
        rf_site_destroy(site);
        site = NULL;
    }
    free(parser.lines);
    rf_site_reader_close(&parser.reader);
    return site;
}

const struct rf_partition *rf_site_line(const struct rf_site *site, const char *partition,
                                        const char *gpu_type)
{
    for (uint32_t i = 0; i < site->partition_count; i++)
        if (strcmp(site->partitions[i].name, partition) == 0 &&
            (!gpu_type || strcmp(site->partitions[i].gpu_type, gpu_type) == 0))
            return &site->partitions[i];
    return NULL;
}

bool rf_site_advises_somewhere(const struct rf_site *site)
{
    for (uint32_t i = 0; i < site->partition_count; i++)
        if (site->partitions[i].mode == RF_MODE_ADVISE)
            return true;
    return site->global.mode == RF_MODE_ADVISE;
}

bool rf_site_has_shapes(const struct rf_site *site)
{
    for (uint32_t i = 0; i < site->partition_count; i++)
        if (site->partitions[i].gpus_per_node != RF_UNSET)
            return true;
    return false;
}

void rf_site_destroy(struct rf_site *site)
{
    free(site);
}
