#include "planner/request/slurm_flags.h"

#include "planner/request/nodelist.h"

static const struct rf_slurm_flag old_tasks = {"tasks-per-node", .shortest = "tasks"};
static const struct rf_slurm_flag old_cpu_bind = {"cpu_bind", .shortest = "cpu_"};

const struct rf_slurm_flag rf_slurm_flags[RF_FLAG_COUNT] = {
    [RF_FLAG_PARTITION] = {"partition", "part", 'p', .argument = "NAME[,...]",
                           .variable = "PARTITION"},
    [RF_FLAG_NODES] = {"nodes", "nodes", 'N', .argument = "N[-N]",
                       .srun_variable = "SLURM_JOB_NUM_NODES"},
    [RF_FLAG_TASKS] = {"ntasks", "ntasks", 'n', .argument = "N", .srun_variable = "SLURM_NTASKS"},
    [RF_FLAG_TASKS_PER_NODE] = {"ntasks-per-node", "ntasks-per-n", .argument = "N",
                                .srun_variable = "SLURM_NTASKS_PER_NODE", .alias = &old_tasks},
    [RF_FLAG_TASKS_PER_GPU] = {"ntasks-per-gpu", "ntasks-per-g", .argument = "N",
                               .srun_variable = "SLURM_NTASKS_PER_GPU"},
    [RF_FLAG_GRES] = {"gres", "gres", .argument = "gpu[:TYPE]:N", .variable = "GRES"},
    [RF_FLAG_GPUS] = {"gpus", "gpus", 'G', .argument = "[TYPE:]N", .variable = "GPUS"},
    [RF_FLAG_GPUS_PER_NODE] = {"gpus-per-node", "gpus-per-n", .argument = "[TYPE:]N",
                               .variable = "GPUS_PER_NODE"},
    [RF_FLAG_GPUS_PER_TASK] = {"gpus-per-task", "gpus-per-t", .argument = "[TYPE:]N",
                               .variable = "GPUS_PER_TASK"},
    [RF_FLAG_CPUS_PER_TASK] = {"cpus-per-task", "cpus-per-t", 'c', RF_GROUP_CPUS, "N",
                               .srun_variable = "SRUN_CPUS_PER_TASK"},
    [RF_FLAG_CPUS_PER_GPU] = {"cpus-per-gpu", "cpus-per-g", 0, RF_GROUP_CPUS, "N",
                              .variable = "CPUS_PER_GPU"},
    [RF_FLAG_MIN_CPUS] = {"mincpus", "min", .argument = "N"},
    [RF_FLAG_THREADS_PER_CORE] = {"threads-per-core", "threads-", 0, RF_GROUP_THREADS, "N",
                                  .variable = "THREADS_PER_CORE"},
    [RF_FLAG_HINT] = {"hint", "hi", 0, RF_GROUP_THREADS, "[no]multithread", .variable = "HINT"},
    [RF_FLAG_EXCLUSIVE] = {"exclusive", "exclus", .variable = "EXCLUSIVE"},
    [RF_FLAG_MEMORY] = {"mem", "mem", 0, RF_GROUP_MEMORY, "SIZE", .variable = "MEM_PER_NODE"},
    [RF_FLAG_MEMORY_PER_CPU] = {"mem-per-cpu", "mem-per-c", 0, RF_GROUP_MEMORY, "SIZE",
                                .variable = "MEM_PER_CPU"},
    [RF_FLAG_MEMORY_PER_GPU] = {"mem-per-gpu", "mem-per-g", 0, RF_GROUP_MEMORY, "SIZE",
                                .variable = "MEM_PER_GPU"},
    [RF_FLAG_CONSTRAINT] = {"constraint", "constr", 'C', .argument = "FEATURES",
                            .variable = "CONSTRAINT"},
    [RF_FLAG_NODE_LIST] = {"nodelist", "nodel", 'w', .argument = "HOSTS"},
    [RF_FLAG_EXCLUDE] = {"exclude", "exclud", 'x', .argument = "HOSTS"},
    [RF_FLAG_RESERVATION] = {"reservation", "rese", .argument = "NAME[,...]",
                             .variable = "RESERVATION"},
    [RF_FLAG_QOS] = {"qos", "qo", 'q', .argument = "NAME", .variable = "QOS"},
    [RF_FLAG_ACCOUNT] = {"account", "acco", 'A', .argument = "NAME", .variable = "ACCOUNT"},
    [RF_FLAG_TASKS_PER_TRES] = {"ntasks-per-tres", "ntasks-per-t", .argument = "N"},
    [RF_FLAG_GPU_BIND] = {"gpu-bind", "gpu-b", .argument = "TYPE", .variable = "GPU_BIND"},
    [RF_FLAG_TRES_BIND] = {"tres-bind", "tres-b", .argument = "TYPE", .variable = "TRES_BIND"},
    [RF_FLAG_CPU_BIND] = {"cpu-bind", "cpu-b", .argument = "TYPE", .alias = &old_cpu_bind},
    [RF_FLAG_JOB_ID] = {"jobid", "jobi", .argument = "ID"},
    [RF_FLAG_MPI] = {"mpi", "mp", .argument = "TYPE"},
    [RF_FLAG_CLUSTERS] = {"clusters", "cluster", 'M', .argument = "NAME[,...]",
                          .variable = "CLUSTERS"},
    [RF_FLAG_WRAP] = {"wrap", "wr", .argument = "COMMAND"},
    [RF_FLAG_OVERCOMMIT] = {"overcommit", "overc", .letter = 'O', .variable = "OVERCOMMIT"},
    [RF_FLAG_EXACT] = {"exact", .shortest = "exa"},
    [RF_FLAG_OVERLAP] = {"overlap", .shortest = "overl"},
    [RF_FLAG_INTERACTIVE] = {"interactive", .shortest = "int"},
    [RF_FLAG_PTY] = {"pty", .shortest = "pt"},
    [RF_FLAG_QUIET] = {"quiet", "quie", .letter = 'Q'},
    [RF_FLAG_TEST_ONLY] = {"test-only", .shortest = "tes"},
    [RF_FLAG_TASKS_PER_CORE] = {"ntasks-per-core", "ntasks-per-c", .argument = "N"},
    [RF_FLAG_TASKS_PER_SOCKET] = {"ntasks-per-socket", "ntasks-per-s", .argument = "N"},
    [RF_FLAG_SOCKETS_PER_NODE] = {"sockets-per-node", "so", .argument = "N"},
    [RF_FLAG_CORES_PER_SOCKET] = {"cores-per-socket", "cores", .argument = "N"},
    [RF_FLAG_EXTRA_NODE_INFO] = {"extra-node-info", "extra-", 'B', .argument = "S[:C[:T]]"},
    [RF_FLAG_GPUS_PER_SOCKET] = {"gpus-per-socket", "gpus-per-s", .argument = "[TYPE:]N",
                                 .variable = "GPUS_PER_SOCKET"},
    [RF_FLAG_GRES_FLAGS] = {"gres-flags", "gres-", .argument = "LIST", .variable = "GRES_FLAGS"},
    [RF_FLAG_TRES_PER_TASK] = {"tres-per-task", "tres-p", .argument = "LIST",
                               .variable = "TRES_PER_TASK"},
    [RF_FLAG_NODE_FILE] = {"nodefile", "nodef", 'F', .argument = "FILE"},
    [RF_FLAG_SPREAD_JOB] = {"spread-job", "spr", .variable = "SPREAD_JOB"},
    [RF_FLAG_IGNORE_PBS] = {"ignore-pbs", "ig", .variable = "IGNORE_PBS"},
    [RF_FLAG_MULTI_PROG] = {"multi-prog", .shortest = "mu"},
    [RF_FLAG_BROADCAST] = {"bcast", .shortest = "bcast"},
    [RF_FLAG_JOB_NAME] = {"job-name", "job-", 'J', .argument = "NAME"},
    [RF_FLAG_HELP] = {"help", "he", .letter = 'h'},
    [RF_FLAG_USAGE] = {"usage", .shortest = "usa"},
    [RF_FLAG_VERSION] = {"version", "vers", .letter = 'V'},
};

static bool to_positive(struct rf_span text, uint32_t *count)
{
    return rf_span_to_count(text, INT32_MAX, count) && *count > 0;
}

static bool read_nodes(struct rf_span most, struct rf_job_flags *flags)
{
    struct rf_span least = most;

    rf_span_next(&most, "-", &least);
    return to_positive(least, &flags->min_nodes) &&
           to_positive(most.at ? most : least, &flags->max_nodes) &&
           flags->min_nodes <= flags->max_nodes;
}

/* Returns NULL, or else what the flag would have taken. */
static const char *read_flag(enum rf_slurm_flag_id id, struct rf_span value,
                             struct rf_job_flags *flags)
{
    uint32_t *const counts[RF_JOB_FLAG_COUNT] = {
        [RF_FLAG_TASKS] = &flags->tasks,
        [RF_FLAG_TASKS_PER_NODE] = &flags->tasks_per_node,
        [RF_FLAG_TASKS_PER_GPU] = &flags->tasks_per_gpu,
        [RF_FLAG_CPUS_PER_TASK] = &flags->cpus_per_task,
        [RF_FLAG_CPUS_PER_GPU] = &flags->cpus_per_gpu,
        [RF_FLAG_MIN_CPUS] = &flags->cpus_per_node,
        [RF_FLAG_THREADS_PER_CORE] = &flags->threads_per_core,
        [RF_FLAG_MEMORY] = &flags->memory_per_node,
        [RF_FLAG_MEMORY_PER_CPU] = &flags->memory_per_cpu,
        [RF_FLAG_MEMORY_PER_GPU] = &flags->memory_per_gpu,
    };
    struct rf_gpus *const gpus[RF_JOB_FLAG_COUNT] = {
        [RF_FLAG_GRES] = &flags->gpus_per_node,
        [RF_FLAG_GPUS] = &flags->gpus,
        [RF_FLAG_GPUS_PER_NODE] = &flags->gpus_per_node,
        [RF_FLAG_GPUS_PER_TASK] = &flags->gpus_per_task,
    };

    if (rf_slurm_flags[id].group == RF_GROUP_MEMORY)
        return rf_span_to_mebibytes(value, counts[id])
                   ? NULL
                   : "a whole number of MiB, or one with K, M, G or T";
    if (counts[id])
        return to_positive(value, counts[id]) ? NULL : "a whole number from 1 on";
    if (gpus[id] &&
        !rf_gpus_parse(value.at, id == RF_FLAG_GRES ? RF_GPUS_AMONG_RESOURCES : RF_GPUS_ALONE,
                       gpus[id]))
        return rf_slurm_flags[id].argument;
    if (id == RF_FLAG_NODES && !read_nodes(value, flags))
        return "a number of nodes, or a range such as 2-4";
    if (id == RF_FLAG_HINT && rf_span_is_any_case(value, "nomultithread"))
        flags->threads_per_core = 1;
    else if (id == RF_FLAG_HINT && !rf_span_is_any_case(value, "multithread"))
        return "multithread or nomultithread";
    return NULL;
}

bool rf_slurm_flags_read(const char *const values[RF_JOB_FLAG_COUNT],
                         struct rf_job_flags *job_flags, struct rf_message *error)
{
    const char *given[RF_GROUP_COUNT] = {0};
    struct rf_gpus by_gres;

    *job_flags = (struct rf_job_flags){
        .partitions = values[RF_FLAG_PARTITION],
        .constraint = values[RF_FLAG_CONSTRAINT],
        .listed_nodes = values[RF_FLAG_NODE_LIST],
        .excluded_nodes = values[RF_FLAG_EXCLUDE],
        .reservations = values[RF_FLAG_RESERVATION],
        .qos = values[RF_FLAG_QOS],
        .account = values[RF_FLAG_ACCOUNT],
        .min_nodes = rf_nodelist_count(values[RF_FLAG_NODE_LIST]), /* unless --nodes follows */
        .exclusive = values[RF_FLAG_EXCLUSIVE] != NULL,
    };
    for (int id = 0; id < RF_JOB_FLAG_COUNT; id++) {
        const struct rf_slurm_flag *flag = &rf_slurm_flags[id];
        const char *wanted = values[id] ? read_flag(id, rf_span_of(values[id]), job_flags) : NULL;

        if (wanted)
            return RF_FAIL(error, "--%s=%.60s is not valid; give %s", flag->name, values[id],
                           wanted);
        if (!values[id] || (flag->group != RF_GROUP_CPUS && flag->group != RF_GROUP_MEMORY))
            continue;
        if (given[flag->group])
            return RF_FAIL(error, "sbatch takes --%s or --%s, not both; keep one",
                           given[flag->group], flag->name);
        given[flag->group] = flag->name;
    }
    job_flags->all_memory = values[RF_FLAG_MEMORY] && job_flags->memory_per_node == 0;
    rf_gpus_parse(values[RF_FLAG_GRES], RF_GPUS_AMONG_RESOURCES, &by_gres);
    if (!job_flags->gpus_per_node.named)
        job_flags->gpus_per_node = by_gres;
    return !by_gres.named || by_gres.count == job_flags->gpus_per_node.count ||
           RF_FAIL(error, "--gres and --gpus-per-node give different counts; keep one");
}
