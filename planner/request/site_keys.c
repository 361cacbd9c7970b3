#include "planner/request/site_keys.h"

#include <string.h>

#include "lib/base/arithmetic.h"
#include "planner/request/request.h"

enum value_type {
    COUNT,
    LIMIT,
    MEMORY,
    CHOICE,
    SWITCH,
    NAME,
    PATH,
    PORTS
};

struct key {
    const char *name;
    enum value_type type;
    size_t offset;
    size_t size;
    uint32_t smallest;
    uint32_t largest;
    const char *choices; /* in the order of their enum */
};

#define FIELD(name) offsetof(struct rf_partition, name), sizeof(rf_site_defaults.name)

static const struct key keys[] = {
    {"PartitionName", NAME, FIELD(name), 0, 0, NULL},
    {"GpuType", NAME, FIELD(gpu_type), 0, 0, NULL},
    {"Default", SWITCH, FIELD(is_default), 0, 0, NULL},
    {"Exclusive", SWITCH, FIELD(exclusive), 0, 0, NULL},
    {"Nodes", COUNT, FIELD(nodes), 1, 1000000, NULL},
    {"CpusPerNode", COUNT, FIELD(cpus_per_node), 1, RF_MAX_CPUS_PER_NODE, NULL},
    {"ThreadsPerCore", COUNT, FIELD(threads_per_core), 1, RF_MAX_THREADS_PER_CORE, NULL},
    {"GpusPerNode", COUNT, FIELD(gpus_per_node), 0, RF_MAX_GPUS_PER_NODE, NULL},
    {"MaxCpusPerGpu", LIMIT, FIELD(max_cpus_per_gpu), 1, RF_MAX_CPUS_PER_NODE, NULL},
    {"MaxWorldSize", LIMIT, FIELD(max_world_size), 1, RF_MAX_RANKS, NULL},
    {"Mode", CHOICE, FIELD(mode), 0, 0, "enforce|advise"},
    {"OnExcess", CHOICE, FIELD(on_excess), 0, 0, "share|reduce|reject"},
    {"CpuUnit", CHOICE, FIELD(cpu_unit), 0, 0, "thread|core"},
    {"OverheadCpus", COUNT, FIELD(overhead_cpus), 0, RF_MAX_RANK_CPUS, NULL},
    {"DefaultWorkers", COUNT, FIELD(default_workers), 0, RF_MAX_WORKERS, NULL},
    {"RankCpus", COUNT, FIELD(rank_cpus), 0, RF_MAX_RANK_CPUS, NULL},
    {"DefCpuPerGpu", COUNT, FIELD(default_cpus_per_gpu), 0, RF_MAX_CPUS_PER_NODE, NULL},
    {"MemoryPerNode", MEMORY, FIELD(memory_per_node), 0, 0, NULL},
    {"DefMemPerCpu", MEMORY, FIELD(default_memory_per_cpu), 0, 0, NULL},
    {"MaxMemPerCpu", MEMORY, FIELD(max_memory_per_cpu), 0, 0, NULL},
    {"PortRange", PORTS, FIELD(ports), 1024, UINT16_MAX, NULL},
    {"ReportDir", PATH, FIELD(report_dir), 0, 0, NULL},
    {"Report", CHOICE, FIELD(report), 0, 0, RF_REPORT_CHOICES},
    {"ReportOn", CHOICE, FIELD(report_on), 0, 0, "dp|gpu"},
};

_Static_assert(RF_COUNT_OF(keys) <= 32, "each key needs a bit in `given`");

const struct rf_partition rf_site_defaults = {
    .nodes = RF_UNSET,
    .cpus_per_node = RF_UNSET,
    .threads_per_core = 1,
    .gpus_per_node = RF_UNSET,
    .max_cpus_per_gpu = RF_UNSET,
    .max_world_size = RF_UNSET,
    .overhead_cpus = 1,
    .default_workers = RF_UNSET,
    .ports = {RF_DEFAULT_FIRST_PORT, RF_DEFAULT_LAST_PORT},
};

static bool read_count(const struct key *key, struct rf_span value, uint32_t *count)
{
    return rf_span_to_count(value, key->largest, count) && *count >= key->smallest;
}

static bool is_unlimited(struct rf_span value)
{
    return rf_span_is_any_case(value, "UNLIMITED") || rf_span_is_any_case(value, "INFINITE");
}

static bool read_name(struct rf_span value, char *name, size_t size)
{
    if (!rf_span_copy(value, name, size))
        return false;
    for (const char *letter = name; *letter; letter++)
        if ((unsigned char)*letter <= ' ' || strchr(",;=\"'", *letter))
            return false;
    return true;
}

/* Each case leaves in `wanted` what it would have taken. */
static bool read_value(const struct key *key, struct rf_span value, void *field,
                       struct rf_text *wanted)
{
    uint32_t *number = field;
    struct rf_port_range *ports = field;
    struct rf_span first;

    switch (key->type) {
    case COUNT:
    case LIMIT:
        rf_text_add(wanted, "a whole number from %u to %u", key->smallest, key->largest);
        if (key->offset == offsetof(struct rf_partition, nodes))
            rf_text_add(wanted, ": how many there are, not their names");
        *number = RF_UNSET;
        return (key->type == LIMIT && is_unlimited(value)) || read_count(key, value, number);
    case MEMORY:
        rf_text_add(wanted, "a whole number of MiB, or one with K, M, G or T");
        *number = 0;
        return is_unlimited(value) || rf_span_to_mebibytes(value, number);
    case CHOICE:
        rf_text_add(wanted, "one of %s", key->choices);
        return rf_span_to_choice(value, key->choices, number);
    case SWITCH:
        rf_text_add(wanted, "YES or NO");
        if (!rf_span_to_choice(value, "no|yes|false|true|0|1", number))
            return false;
        *number %= 2;
        return true;
    case NAME:
        rf_text_add(wanted, "one name of under %zu characters", key->size);
        return read_name(value, field, key->size);
    case PATH:
        rf_text_add(wanted, "an absolute path of under %zu characters", key->size);
        return value.at[0] == '/' && rf_span_copy(value, field, key->size);
    default:
        rf_text_add(wanted, "at least three ports from 1024 to 65535, as in 20000-28999");
        return rf_span_next(&value, "-", &first) && read_count(key, first, &ports->first) &&
               read_count(key, value, &ports->last) && ports->last >= ports->first + 2;
    }
}

/* Full-width or Cyrillic letters can look just like the word that the message asks for. */
static const char *remark_on_letters(struct rf_span text)
{
    for (size_t i = 0; i < text.length; i++)
        if ((unsigned char)text.at[i] > '~')
            return " (it has characters that are not ASCII)";
    return "";
}

static bool refuse_key(struct rf_span name, struct rf_message *error)
{
    static const char *const in_slurm_conf[][2] = {{"CPUs", "CpusPerNode"},
                                                   {"Gres", "GpusPerNode"},
                                                   {"RealMemory", "MemoryPerNode"},
                                                   {"OverSubscribe", "Exclusive"}};
    struct rf_nearest nearest = {.typed = name};

    for (size_t i = 0; i < RF_COUNT_OF(keys); i++)
        rf_nearest_offer(&nearest, keys[i].name);
    for (size_t i = 0; i < RF_COUNT_OF(in_slurm_conf); i++)
        if (rf_span_is_any_case(name, in_slurm_conf[i][0]))
            nearest.word = in_slurm_conf[i][1];
    if (nearest.word)
        return RF_FAIL(error, "unknown key '%.*s'%s; did you mean %s?", RF_SHOWN(name),
                       remark_on_letters(name), nearest.word);
    return RF_FAIL(error, "unknown key '%.*s'%s; remove it", RF_SHOWN(name),
                   remark_on_letters(name));
}

bool rf_site_keys_set(struct rf_site_keys *set, struct rf_span key, struct rf_span value,
                      bool *repeated, struct rf_message *error)
{
    char buffer[96];
    struct rf_text wanted = rf_text_in(buffer, sizeof(buffer));
    size_t i = 0;

    while (i < RF_COUNT_OF(keys) && !rf_span_is_any_case(key, keys[i].name))
        i++;
    if (i == RF_COUNT_OF(keys))
        return refuse_key(key, error);
    if (!read_value(&keys[i], value, (char *)&set->values + keys[i].offset, &wanted))
        return RF_FAIL(error, "%s=%.*s is not valid%s; give %s", keys[i].name, RF_SHOWN(value),
                       keys[i].type == NAME || keys[i].type == PATH ? "" : remark_on_letters(value),
                       buffer);
    *repeated = set->given & 1U << i;
    set->given |= 1U << i;
    return true;
}

void rf_site_keys_apply(const struct rf_site_keys *set, struct rf_partition *target)
{
    for (size_t i = 0; i < RF_COUNT_OF(keys); i++)
        if (set->given & 1U << i)
            memcpy((char *)target + keys[i].offset, (const char *)&set->values + keys[i].offset,
                   keys[i].size);
}
