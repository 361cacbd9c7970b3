#include "planner/request/partitions.h"

#include <string.h>

#include "lib/base/arithmetic.h"

static const char *default_name(const struct rf_site *site)
{
    const char *only = site->partitions[0].name;

    for (uint32_t i = 0; i < site->partition_count; i++) {
        if (site->partitions[i].is_default)
            return site->partitions[i].name;
        if (only && strcmp(only, site->partitions[i].name) != 0)
            only = NULL;
    }
    return only;
}

static void write_known_names(const struct rf_site *site, struct rf_text *text)
{
    for (uint32_t i = 0; i < site->partition_count; i++)
        if (i == 0 || strcmp(site->partitions[i].name, site->partitions[i - 1].name) != 0)
            rf_text_add(text, "%s%s", i ? ", " : "", site->partitions[i].name);
}

static void refuse_name(const struct rf_site *site, struct rf_span name, const char *gpu_type,
                        struct rf_message *cause, struct rf_message *error)
{
    struct rf_text known = RF_TEXT(200);

    for (uint32_t i = 0; i < site->partition_count; i++)
        if (rf_span_is(name, site->partitions[i].name))
            rf_text_add(&known, "%s%s", known.length ? ", " : "", site->partitions[i].gpu_type);
    if (known.length) {
        rf_message_set(cause, "partition %.*s has no GPUs of type %s", RF_SHOWN(name), gpu_type);
    } else {
        rf_message_set(cause, "rankfit.conf does not describe partition '%.*s'", RF_SHOWN(name));
        write_known_names(site, &known);
    }
    rf_message_set(error, "%s; use one of: %s", cause->text, known.data);
}

static void add_line(struct rf_partitions *partitions, const struct rf_partition *line)
{
    for (uint32_t i = 0; i < partitions->count; i++)
        if (partitions->lines[i] == line)
            return;
    if (partitions->count < RF_MAX_PARTITION_LINES)
        partitions->lines[partitions->count++] = line;
}

/* The line of that type, else the line without a type, else, if any type will do, all lines. */
static bool add_partition(const struct rf_site *site, struct rf_span name, const char *gpu_type,
                          struct rf_partitions *partitions)
{
    const struct rf_partition *match = NULL;
    bool found = false;

    for (uint32_t i = 0; i < site->partition_count; i++) {
        const struct rf_partition *line = &site->partitions[i];

        if (rf_span_is(name, line->name) &&
            (strcmp(line->gpu_type, gpu_type) == 0 || (!match && !line->gpu_type[0])))
            match = line;
    }
    if (match)
        add_line(partitions, match);
    for (uint32_t i = 0; !match && !gpu_type[0] && i < site->partition_count; i++) {
        if (rf_span_is(name, site->partitions[i].name)) {
            add_line(partitions, &site->partitions[i]);
            found = true;
        }
    }
    return match || found;
}

bool rf_partitions_advise(const struct rf_partitions *partitions)
{
    for (uint32_t i = 0; i < partitions->count; i++)
        if (partitions->lines[i]->mode != RF_MODE_ADVISE)
            return false;
    return true;
}

bool rf_partitions_find(const struct rf_site *site, const struct rf_job_flags *job_flags,
                        struct rf_partitions *partitions, struct rf_message *error)
{
    const char *gpu_type = rf_job_flags_gpu_type(job_flags);
    const char *names = job_flags->partitions ? job_flags->partitions : default_name(site);
    struct rf_span rest = {names, names ? strnlen(names, RF_MAX_OPTION_LENGTH) : 0}, name;
    struct rf_partitions of_any_type = {0};
    uint32_t listed = 0;

    partitions->count = 0;
    partitions->advise_only = site->global.mode == RF_MODE_ADVISE;
    partitions->left_out.text[0] = '\0';
    if (!names) {
        struct rf_text known = RF_TEXT(200);

        write_known_names(site, &known);
        return RF_FAIL(error,
                       "rankfit.conf has no default partition; add --partition with one of: %s",
                       known.data);
    }
    while (rf_span_next(&rest, ",", &name)) {
        if (++listed > RF_MAX_LISTED_PARTITIONS)
            return RF_FAIL(error, "--partition lists more than %d partitions; shorten the list",
                           RF_MAX_LISTED_PARTITIONS);
        if (!add_partition(site, name, gpu_type, partitions) && !partitions->left_out.text[0])
            refuse_name(site, name, gpu_type, &partitions->left_out, error);
        add_partition(site, name, "", &of_any_type);
    }
    if (of_any_type.count)
        partitions->advise_only =
            rf_partitions_advise(partitions->count ? partitions : &of_any_type);
    return partitions->count > 0;
}

static bool has_gpus_for(const struct rf_partition *line, const struct rf_job_flags *job_flags)
{
    return line->gpus_per_node >=
               rf_max(rf_max(job_flags->gpus_per_node.count, job_flags->gpus_per_task.count), 1) &&
           (uint64_t)line->nodes * line->gpus_per_node >= job_flags->gpus.count;
}

bool rf_partitions_find_possible(const struct rf_site *site, const struct rf_job_flags *job_flags,
                                 struct rf_partitions *partitions, struct rf_message *error)
{
    bool is_open = !job_flags->partitions && !default_name(site);
    uint32_t able = 0;

    if (!rf_partitions_find(site, job_flags, partitions, error) && !is_open)
        return false;
    for (uint32_t i = 0; is_open && i < site->partition_count; i++)
        add_partition(site, rf_span_of(site->partitions[i].name), rf_job_flags_gpu_type(job_flags),
                      partitions);
    for (uint32_t i = 0; i < partitions->count; i++)
        if (has_gpus_for(partitions->lines[i], job_flags))
            partitions->lines[able++] = partitions->lines[i];
    /* A line describes the smallest of its nodes, so Slurm may have larger ones. */
    if (able)
        partitions->count = able;
    if (partitions->count)
        partitions->advise_only = rf_partitions_advise(partitions);
    return partitions->count > 0;
}

static bool continues_partition(const struct rf_partitions *partitions, uint32_t index)
{
    return index > 0 && index < partitions->count &&
           strcmp(partitions->lines[index]->name, partitions->lines[index - 1]->name) == 0;
}

/* For the sizes where 0 means that none is set. */
static uint32_t smaller_size(uint32_t a, uint32_t b)
{
    return a && b ? rf_min(a, b) : rf_max(a, b);
}

static void tighten(struct rf_partition *tightest, const struct rf_partition *line)
{
    tightest->cpus_per_node = rf_min(tightest->cpus_per_node, line->cpus_per_node);
    tightest->gpus_per_node = rf_min(tightest->gpus_per_node, line->gpus_per_node);
    tightest->threads_per_core = rf_max(tightest->threads_per_core, line->threads_per_core);
    tightest->max_cpus_per_gpu = rf_min(tightest->max_cpus_per_gpu, line->max_cpus_per_gpu);
    tightest->max_world_size = rf_min(tightest->max_world_size, line->max_world_size);
    tightest->default_workers = rf_min(tightest->default_workers, line->default_workers);
    tightest->exclusive = rf_min(tightest->exclusive, line->exclusive);
    tightest->on_excess = rf_max(tightest->on_excess, line->on_excess);
    tightest->memory_per_node = smaller_size(tightest->memory_per_node, line->memory_per_node);
    tightest->default_cpus_per_gpu =
        rf_max(tightest->default_cpus_per_gpu, line->default_cpus_per_gpu);
    tightest->default_memory_per_cpu =
        rf_max(tightest->default_memory_per_cpu, line->default_memory_per_cpu);
    tightest->max_memory_per_cpu =
        smaller_size(tightest->max_memory_per_cpu, line->max_memory_per_cpu);
}

void rf_partitions_tightest(const struct rf_partitions *partitions, struct rf_partition *tightest)
{
    uint64_t nodes = 0;

    *tightest = *partitions->lines[0];
    tightest->nodes = UINT32_MAX;
    for (uint32_t i = 0; i < partitions->count; i++) {
        tighten(tightest, partitions->lines[i]);
        /* A job may span the GPU types of one partition, but never two partitions. */
        nodes += partitions->lines[i]->nodes;
        if (!continues_partition(partitions, i + 1)) {
            tightest->nodes = rf_min(tightest->nodes, rf_saturate(nodes));
            nodes = 0;
        }
    }
}

void rf_partitions_write_names(const struct rf_partitions *partitions, struct rf_text *text)
{
    for (uint32_t i = 0; i < partitions->count; i++)
        if (!continues_partition(partitions, i))
            rf_text_add(text, "%s%s", i ? "," : "", partitions->lines[i]->name);
}
