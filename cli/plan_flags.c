#include "cli/plan_flags.h"

static const struct rf_flag_entry flags[RF_PLAN_FLAG_COUNT] = {
    [RF_PLAN_CONFIG] = {"config", 0, "FILE", "in place of the rankfit.conf beside slurm.conf"},
    [RF_PLAN_JSON] = {"json", 0, NULL, "print the plan as JSON"},
    [RF_PLAN_PARTITION] = {"partition", 'p', "NAME[,...]", "as for sbatch, like all that follow"},
    [RF_PLAN_NODES] = {"nodes", 'N', "N[-N]", ""},
    [RF_PLAN_TASKS] = {"ntasks", 'n', "N", ""},
    [RF_PLAN_TASKS_PER_NODE] = {"ntasks-per-node", 0, "N", ""},
    [RF_PLAN_TASKS_PER_GPU] = {"ntasks-per-gpu", 0, "N", ""},
    [RF_PLAN_GRES] = {"gres", 0, "gpu[:TYPE]:N", ""},
    [RF_PLAN_GPUS] = {"gpus", 'G', "[TYPE:]N", ""},
    [RF_PLAN_GPUS_PER_NODE] = {"gpus-per-node", 0, "[TYPE:]N", ""},
    [RF_PLAN_GPUS_PER_TASK] = {"gpus-per-task", 0, "[TYPE:]N", ""},
    [RF_PLAN_CPUS_PER_TASK] = {"cpus-per-task", 'c', "N", ""},
    [RF_PLAN_CPUS_PER_GPU] = {"cpus-per-gpu", 0, "N", ""},
    [RF_PLAN_MIN_CPUS] = {"mincpus", 0, "N", ""},
    [RF_PLAN_THREADS_PER_CORE] = {"threads-per-core", 0, "N", ""},
    [RF_PLAN_HINT] = {"hint", 0, "[no]multithread", ""},
    [RF_PLAN_EXCLUSIVE] = {"exclusive", 0, NULL, ""},
    [RF_PLAN_MEMORY] = {"mem", 0, "SIZE", ""},
    [RF_PLAN_MEMORY_PER_CPU] = {"mem-per-cpu", 0, "SIZE", ""},
    [RF_PLAN_MEMORY_PER_GPU] = {"mem-per-gpu", 0, "SIZE", ""},
};

const struct rf_syntax rf_plan_syntax = {
    .usage =
        "rankfit plan [options]\n\n"
        "Shows the arithmetic of a request, and the plain sbatch flags that give the same job.",
    .takes_request = true,
    .flags = flags,
    .flag_count = RF_PLAN_FLAG_COUNT,
};

struct reader {
    const char *const *values;
    struct rf_message *error;
};

static bool refuse(const struct reader *reader, enum rf_plan_flag flag, const char *wanted)
{
    return RF_FAIL(reader->error, "--%s=%.60s is not valid; give %s", flags[flag].name,
                   reader->values[flag], wanted);
}

static bool to_positive(struct rf_span text, uint32_t *count)
{
    return rf_span_to_count(text, INT32_MAX, count) && *count > 0;
}

static bool read_count(const struct reader *reader, enum rf_plan_flag flag, uint32_t *count)
{
    return !reader->values[flag] || to_positive(rf_span_of(reader->values[flag]), count) ||
           refuse(reader, flag, "a whole number from 1 on");
}

static bool read_nodes(const struct reader *reader, struct rf_job_flags *job_flags)
{
    struct rf_span most = rf_span_of(reader->values[RF_PLAN_NODES]), least;

    if (!rf_span_next(&most, "-", &least))
        return true;
    return (to_positive(least, &job_flags->min_nodes) &&
            to_positive(most.at ? most : least, &job_flags->max_nodes) &&
            job_flags->min_nodes <= job_flags->max_nodes) ||
           refuse(reader, RF_PLAN_NODES, "a number of nodes, or a range such as 2-4");
}

static bool read_gpus(const struct reader *reader, enum rf_plan_flag flag, struct rf_gpus *gpus)
{
    enum rf_gpu_spelling spelling = flag == RF_PLAN_GRES ? RF_GPUS_AMONG_RESOURCES : RF_GPUS_ALONE;

    return !reader->values[flag] || rf_gpus_parse(reader->values[flag], spelling, gpus) ||
           refuse(reader, flag, flags[flag].argument);
}

static bool read_memory(const struct reader *reader, enum rf_plan_flag flag, uint32_t *mebibytes)
{
    return !reader->values[flag] ||
           rf_span_to_mebibytes(rf_span_of(reader->values[flag]), mebibytes) ||
           refuse(reader, flag, "a whole number of MiB, or one with K, M, G or T");
}

static bool read_hint(const struct reader *reader, struct rf_job_flags *job_flags)
{
    struct rf_span hint = rf_span_of(reader->values[RF_PLAN_HINT]);

    if (rf_span_is_any_case(hint, "nomultithread"))
        job_flags->threads_per_core = 1;
    else if (hint.at && !rf_span_is_any_case(hint, "multithread"))
        return refuse(reader, RF_PLAN_HINT, "multithread or nomultithread");
    return true;
}

static bool not_both(const struct reader *reader, enum rf_plan_flag one, enum rf_plan_flag other)
{
    return !reader->values[one] || !reader->values[other] ||
           RF_FAIL(reader->error, "sbatch takes --%s or --%s, not both; keep one", flags[one].name,
                   flags[other].name);
}

bool rf_plan_flags_read(const struct rf_arguments *arguments, struct rf_job_flags *job_flags,
                        struct rf_message *error)
{
    const struct reader *reader = &(struct reader){arguments->flags, error};
    struct rf_gpus by_gres = {0};

    *job_flags = (struct rf_job_flags){
        .partitions = arguments->flags[RF_PLAN_PARTITION],
        .exclusive = arguments->flags[RF_PLAN_EXCLUSIVE] != NULL,
    };
    if (!read_nodes(reader, job_flags) || !read_count(reader, RF_PLAN_TASKS, &job_flags->tasks) ||
        !read_count(reader, RF_PLAN_TASKS_PER_NODE, &job_flags->tasks_per_node) ||
        !read_count(reader, RF_PLAN_TASKS_PER_GPU, &job_flags->tasks_per_gpu) ||
        !read_gpus(reader, RF_PLAN_GRES, &by_gres) ||
        !read_gpus(reader, RF_PLAN_GPUS, &job_flags->gpus) ||
        !read_gpus(reader, RF_PLAN_GPUS_PER_NODE, &job_flags->gpus_per_node) ||
        !read_gpus(reader, RF_PLAN_GPUS_PER_TASK, &job_flags->gpus_per_task) ||
        !read_count(reader, RF_PLAN_CPUS_PER_TASK, &job_flags->cpus_per_task) ||
        !read_count(reader, RF_PLAN_CPUS_PER_GPU, &job_flags->cpus_per_gpu) ||
        !read_count(reader, RF_PLAN_MIN_CPUS, &job_flags->cpus_per_node) ||
        !read_count(reader, RF_PLAN_THREADS_PER_CORE, &job_flags->threads_per_core) ||
        !read_hint(reader, job_flags) ||
        !read_memory(reader, RF_PLAN_MEMORY, &job_flags->memory_per_node) ||
        !read_memory(reader, RF_PLAN_MEMORY_PER_CPU, &job_flags->memory_per_cpu) ||
        !read_memory(reader, RF_PLAN_MEMORY_PER_GPU, &job_flags->memory_per_gpu))
        return false;
    job_flags->all_memory = arguments->flags[RF_PLAN_MEMORY] && job_flags->memory_per_node == 0;
    if (by_gres.named && !job_flags->gpus_per_node.named)
        job_flags->gpus_per_node = by_gres;
    return (!by_gres.named || by_gres.count == job_flags->gpus_per_node.count ||
            RF_FAIL(error, "--gres and --gpus-per-node give different counts; keep one")) &&
           not_both(reader, RF_PLAN_CPUS_PER_TASK, RF_PLAN_CPUS_PER_GPU) &&
           not_both(reader, RF_PLAN_MEMORY, RF_PLAN_MEMORY_PER_CPU) &&
           not_both(reader, RF_PLAN_MEMORY, RF_PLAN_MEMORY_PER_GPU) &&
           not_both(reader, RF_PLAN_MEMORY_PER_CPU, RF_PLAN_MEMORY_PER_GPU);
}
