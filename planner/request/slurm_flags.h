/* The flags of sbatch, srun and salloc that rankfit knows. The SPANK plugin looks for them on a
 * command line, and `rankfit plan` takes those that describe a job's size. */
#pragma once

#include "planner/request/job_flags.h"

enum rf_slurm_flag_id {
    RF_FLAG_PARTITION,
    RF_FLAG_NODES,
    RF_FLAG_TASKS,
    RF_FLAG_TASKS_PER_NODE,
    RF_FLAG_TASKS_PER_GPU,
    RF_FLAG_GRES,
    RF_FLAG_GPUS,
    RF_FLAG_GPUS_PER_NODE,
    RF_FLAG_GPUS_PER_TASK,
    RF_FLAG_CPUS_PER_TASK,
    RF_FLAG_CPUS_PER_GPU,
    RF_FLAG_MIN_CPUS,
    RF_FLAG_THREADS_PER_CORE,
    RF_FLAG_HINT,
    RF_FLAG_EXCLUSIVE,
    RF_FLAG_MEMORY,
    RF_FLAG_MEMORY_PER_CPU,
    RF_FLAG_MEMORY_PER_GPU,
    RF_FLAG_CONSTRAINT,
    RF_FLAG_NODE_LIST,
    RF_FLAG_EXCLUDE,
    RF_FLAG_RESERVATION,
    RF_FLAG_QOS,
    RF_FLAG_ACCOUNT,
    RF_JOB_FLAG_COUNT, /* Those above are the ones that `rankfit plan` takes. */
    RF_FLAG_TASKS_PER_TRES = RF_JOB_FLAG_COUNT,
    RF_FLAG_GPU_BIND,
    RF_FLAG_TRES_BIND,
    RF_FLAG_CPU_BIND,
    RF_FLAG_JOB_ID,
    RF_FLAG_MPI,
    RF_FLAG_CLUSTERS,
    RF_FLAG_WRAP,
    RF_FLAG_OVERCOMMIT,
    RF_FLAG_EXACT,
    RF_FLAG_OVERLAP,
    RF_FLAG_INTERACTIVE,
    RF_FLAG_PTY,
    RF_FLAG_QUIET,
    RF_FLAG_TEST_ONLY,
    RF_FLAG_TASKS_PER_CORE,
    RF_FLAG_TASKS_PER_SOCKET,
    RF_FLAG_SOCKETS_PER_NODE,
    RF_FLAG_CORES_PER_SOCKET,
    RF_FLAG_EXTRA_NODE_INFO,
    RF_FLAG_GPUS_PER_SOCKET,
    RF_FLAG_GRES_FLAGS,
    RF_FLAG_TRES_PER_TASK,
    RF_FLAG_NODE_FILE,
    RF_FLAG_SPREAD_JOB,
    RF_FLAG_IGNORE_PBS,
    RF_FLAG_MULTI_PROG,
    RF_FLAG_BROADCAST,
    RF_FLAG_JOB_NAME,
    RF_FLAG_HELP,
    RF_FLAG_USAGE,
    RF_FLAG_VERSION,
    RF_FLAG_COUNT
};

/* The flags of one group exclude each other. */
enum rf_flag_group {
    RF_GROUP_NONE,
    RF_GROUP_CPUS,
    RF_GROUP_MEMORY,
    RF_GROUP_THREADS,
    RF_GROUP_COUNT
};

struct rf_slurm_flag {
    const char *name;
    const char *shortest; /* getopt takes any beginning of the name that is at least this long. */
    char letter;
    enum rf_flag_group group;
    const char *argument; /* NULL for a switch */
    /* The variable that stands for it, after SBATCH_, SALLOC_ or SLURM_; or srun's own, whole. */
    const char *variable;
    const char *srun_variable;
    const struct rf_slurm_flag *alias; /* its other name, or NULL */
};

extern const struct rf_slurm_flag rf_slurm_flags[RF_FLAG_COUNT];

/* Reads the flags' values as sbatch would. One that was not given is NULL. */
bool rf_slurm_flags_read(const char *const values[RF_JOB_FLAG_COUNT],
                         struct rf_job_flags *job_flags, struct rf_message *error);
