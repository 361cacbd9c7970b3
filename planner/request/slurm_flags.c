#include "planner/request/slurm_flags.h"

const struct rf_slurm_flag rf_slurm_flags[RF_FLAG_COUNT] = {
    [RF_FLAG_PARTITION] = {"partition", "part", 'p', "NAME[,...]", .variable = "PARTITION"},
    [RF_FLAG_NODES] = {"nodes", "nodes", 'N', "N[-N]", .srun_variable = "SLURM_JOB_NUM_NODES"},
    [RF_FLAG_TASKS] = {"ntasks", "ntasks", 'n', "N", .srun_variable = "SLURM_NTASKS"},
    [RF_FLAG_TASKS_PER_NODE] = {"ntasks-per-node", "ntasks-per-n", 0, "N",
                                .srun_variable = "SLURM_NTASKS_PER_NODE"},
    [RF_FLAG_TASKS_PER_GPU] = {"ntasks-per-gpu", "ntasks-per-g", 0, "N",
                               .srun_variable = "SLURM_NTASKS_PER_GPU"},
    [RF_FLAG_GRES] = {"gres", "gres", 0, "gpu[:TYPE]:N", .variable = "GRES"},
    [RF_FLAG_GPUS] = {"gpus", "gpus", 'G', "[TYPE:]N", .variable = "GPUS"},
    [RF_FLAG_GPUS_PER_NODE] = {"gpus-per-node", "gpus-per-n", 0, "[TYPE:]N",
                               .variable = "GPUS_PER_NODE"},
    [RF_FLAG_GPUS_PER_TASK] = {"gpus-per-task", "gpus-per-t", 0, "[TYPE:]N",
                               .variable = "GPUS_PER_TASK"},
    [RF_FLAG_CPUS_PER_TASK] = {"cpus-per-task", "cpus-per-t", 'c', "N", RF_GROUP_CPUS,
                               .srun_variable = "SRUN_CPUS_PER_TASK"},
    [RF_FLAG_CPUS_PER_GPU] = {"cpus-per-gpu", "cpus-per-g", 0, "N", RF_GROUP_CPUS,
                              .variable = "CPUS_PER_GPU"},
    [RF_FLAG_MIN_CPUS] = {"mincpus", "min", .argument = "N"},
    [RF_FLAG_THREADS_PER_CORE] = {"threads-per-core", "threads-", 0, "N", RF_GROUP_THREADS,
                                  .variable = "THREADS_PER_CORE"},
    [RF_FLAG_HINT] = {"hint", "hi", 0, "[no]multithread", RF_GROUP_THREADS, .variable = "HINT"},
    [RF_FLAG_EXCLUSIVE] = {"exclusive", "exclus", .variable = "EXCLUSIVE"},
    [RF_FLAG_MEMORY] = {"mem", "mem", 0, "SIZE", RF_GROUP_MEMORY, .variable = "MEM_PER_NODE"},
    [RF_FLAG_MEMORY_PER_CPU] = {"mem-per-cpu", "mem-per-c", 0, "SIZE", RF_GROUP_MEMORY,
                                .variable = "MEM_PER_CPU"},
    [RF_FLAG_MEMORY_PER_GPU] = {"mem-per-gpu", "mem-per-g", 0, "SIZE", RF_GROUP_MEMORY,
                                .variable = "MEM_PER_GPU"},
    [RF_FLAG_TASKS_PER_NODE_ALIAS] = {"tasks-per-node", "tasks", .argument = "N"},
    [RF_FLAG_TASKS_PER_TRES] = {"ntasks-per-tres", "ntasks-per-t", .argument = "N"},
    [RF_FLAG_GPU_BIND] = {"gpu-bind", "gpu-b", .argument = "TYPE"},
    [RF_FLAG_TRES_BIND] = {"tres-bind", "tres-b", .argument = "TYPE"},
    [RF_FLAG_NODE_LIST] = {"nodelist", "nodel", 'w', .argument = "HOSTS"},
    [RF_FLAG_CPU_BIND] = {"cpu-bind", "cpu-b", .argument = "TYPE"},
    [RF_FLAG_CPU_BIND_ALIAS] = {"cpu_bind", "cpu_", .argument = "TYPE"},
    [RF_FLAG_JOB_ID] = {"jobid", "jobi", .argument = "ID"},
    [RF_FLAG_MPI] = {"mpi", "mp", .argument = "TYPE"},
    [RF_FLAG_CLUSTERS] = {"clusters", "cluster", 'M', "NAME[,...]", .variable = "CLUSTERS"},
    [RF_FLAG_WRAP] = {"wrap", "wr", .argument = "COMMAND"},
    [RF_FLAG_OVERCOMMIT] = {"overcommit", "overc", .letter = 'O'},
    [RF_FLAG_EXACT] = {"exact", .shortest = "exa"},
    [RF_FLAG_OVERLAP] = {"overlap", .shortest = "overl"},
    [RF_FLAG_INTERACTIVE] = {"interactive", .shortest = "int"},
    [RF_FLAG_PTY] = {"pty", .shortest = "pt"},
    [RF_FLAG_QUIET] = {"quiet", "quie", .letter = 'Q'},
    [RF_FLAG_TEST_ONLY] = {"test-only", .shortest = "tes"},
};

struct reader {
    const char *const *values;
    struct rf_message *error;
};

static bool refuse(const struct reader *reader, enum rf_slurm_flag_id flag, const char *wanted)
{
    return RF_FAIL(reader->error, "--%s=%.60s is not valid; give %s", rf_slurm_flags[flag].name,
                   reader->values[flag], wanted);
}

static bool to_positive(struct rf_span text, uint32_t *count)
{
    return rf_span_to_count(text, INT32_MAX, count) && *count > 0;
}

static bool read_count(const struct reader *reader, enum rf_slurm_flag_id flag, uint32_t *count)
{
    return !reader->values[flag] || to_positive(rf_span_of(reader->values[flag]), count) ||
           refuse(reader, flag, "a whole number from 1 on");
}

static bool read_nodes(const struct reader *reader, struct rf_job_flags *job_flags)
{
    struct rf_span most = rf_span_of(reader->values[RF_FLAG_NODES]), least;

    if (!rf_span_next(&most, "-", &least))
        return true;
    return (to_positive(least, &job_flags->min_nodes) &&
            to_positive(most.at ? most : least, &job_flags->max_nodes) &&
            job_flags->min_nodes <= job_flags->max_nodes) ||
           refuse(reader, RF_FLAG_NODES, "a number of nodes, or a range such as 2-4");
}

static bool read_gpus(const struct reader *reader, enum rf_slurm_flag_id flag, struct rf_gpus *gpus)
{
    enum rf_gpu_spelling spelling = flag == RF_FLAG_GRES ? RF_GPUS_AMONG_RESOURCES : RF_GPUS_ALONE;

    return !reader->values[flag] || rf_gpus_parse(reader->values[flag], spelling, gpus) ||
           refuse(reader, flag, rf_slurm_flags[flag].argument);
}

static bool read_memory(const struct reader *reader, enum rf_slurm_flag_id flag,
                        uint32_t *mebibytes)
{
    return !reader->values[flag] ||
           rf_span_to_mebibytes(rf_span_of(reader->values[flag]), mebibytes) ||
           refuse(reader, flag, "a whole number of MiB, or one with K, M, G or T");
}

static bool read_hint(const struct reader *reader, struct rf_job_flags *job_flags)
{
    struct rf_span hint = rf_span_of(reader->values[RF_FLAG_HINT]);

    if (rf_span_is_any_case(hint, "nomultithread"))
        job_flags->threads_per_core = 1;
    else if (hint.at && !rf_span_is_any_case(hint, "multithread"))
        return refuse(reader, RF_FLAG_HINT, "multithread or nomultithread");
    return true;
}

static bool has_one_of(const struct reader *reader, enum rf_flag_group group)
{
    const char *first = NULL;

    for (int flag = 0; flag < RF_JOB_FLAG_COUNT; flag++) {
        if (!reader->values[flag] || rf_slurm_flags[flag].group != group)
            continue;
        if (first)
            return RF_FAIL(reader->error, "sbatch takes --%s or --%s, not both; keep one", first,
                           rf_slurm_flags[flag].name);
        first = rf_slurm_flags[flag].name;
    }
    return true;
}

bool rf_slurm_flags_read(const char *const values[RF_JOB_FLAG_COUNT],
                         struct rf_job_flags *job_flags, struct rf_message *error)
{
    const struct reader *reader = &(struct reader){values, error};
    struct rf_gpus by_gres = {0};

    *job_flags = (struct rf_job_flags){
        .partitions = values[RF_FLAG_PARTITION],
        .exclusive = values[RF_FLAG_EXCLUSIVE] != NULL,
    };
    if (!read_nodes(reader, job_flags) || !read_count(reader, RF_FLAG_TASKS, &job_flags->tasks) ||
        !read_count(reader, RF_FLAG_TASKS_PER_NODE, &job_flags->tasks_per_node) ||
        !read_count(reader, RF_FLAG_TASKS_PER_GPU, &job_flags->tasks_per_gpu) ||
        !read_gpus(reader, RF_FLAG_GRES, &by_gres) ||
        !read_gpus(reader, RF_FLAG_GPUS, &job_flags->gpus) ||
        !read_gpus(reader, RF_FLAG_GPUS_PER_NODE, &job_flags->gpus_per_node) ||
        !read_gpus(reader, RF_FLAG_GPUS_PER_TASK, &job_flags->gpus_per_task) ||
        !read_count(reader, RF_FLAG_CPUS_PER_TASK, &job_flags->cpus_per_task) ||
        !read_count(reader, RF_FLAG_CPUS_PER_GPU, &job_flags->cpus_per_gpu) ||
        !read_count(reader, RF_FLAG_MIN_CPUS, &job_flags->cpus_per_node) ||
        !read_count(reader, RF_FLAG_THREADS_PER_CORE, &job_flags->threads_per_core) ||
        !read_hint(reader, job_flags) ||
        !read_memory(reader, RF_FLAG_MEMORY, &job_flags->memory_per_node) ||
        !read_memory(reader, RF_FLAG_MEMORY_PER_CPU, &job_flags->memory_per_cpu) ||
        !read_memory(reader, RF_FLAG_MEMORY_PER_GPU, &job_flags->memory_per_gpu))
        return false;
    job_flags->all_memory = values[RF_FLAG_MEMORY] && job_flags->memory_per_node == 0;
    if (by_gres.named && !job_flags->gpus_per_node.named)
        job_flags->gpus_per_node = by_gres;
    return (!by_gres.named || by_gres.count == job_flags->gpus_per_node.count ||
            RF_FAIL(error, "--gres and --gpus-per-node give different counts; keep one")) &&
           has_one_of(reader, RF_GROUP_CPUS) && has_one_of(reader, RF_GROUP_MEMORY);
}
