/* The flags of srun and salloc that the plugin looks for. */
#pragma once

#include "plugin/spank/command_line.h"

#define RF_VALUE_FLAG(name, shortest, letter) \
    (&(const struct rf_flag){name, shortest, letter, true})
#define RF_SWITCH(name, shortest, letter) (&(const struct rf_flag){name, shortest, letter, false})

#define RF_FLAG_NODES RF_VALUE_FLAG("--nodes", "--nodes", 'N')
#define RF_FLAG_TASKS RF_VALUE_FLAG("--ntasks", "--ntasks", 'n')
#define RF_FLAG_TASKS_PER_NODE RF_VALUE_FLAG("--ntasks-per-node", "--ntasks-per-n", 0)
#define RF_FLAG_TASKS_PER_NODE_ALIAS RF_VALUE_FLAG("--tasks-per-node", "--tasks", 0)
#define RF_FLAG_TASKS_PER_GPU RF_VALUE_FLAG("--ntasks-per-gpu", "--ntasks-per-g", 0)
#define RF_FLAG_TASKS_PER_TRES RF_VALUE_FLAG("--ntasks-per-tres", "--ntasks-per-t", 0)
#define RF_FLAG_CPUS_PER_TASK RF_VALUE_FLAG("--cpus-per-task", "--cpus-per-t", 'c')
#define RF_FLAG_CPUS_PER_GPU RF_VALUE_FLAG("--cpus-per-gpu", "--cpus-per-g", 0)
#define RF_FLAG_GPUS_PER_TASK RF_VALUE_FLAG("--gpus-per-task", "--gpus-per-t", 0)
#define RF_FLAG_MEMORY_PER_CPU RF_VALUE_FLAG("--mem-per-cpu", "--mem-per-c", 0)
#define RF_FLAG_GPUS RF_VALUE_FLAG("--gpus", "--gpus", 'G')
#define RF_FLAG_GPUS_PER_NODE RF_VALUE_FLAG("--gpus-per-node", "--gpus-per-n", 0)
#define RF_FLAG_GRES RF_VALUE_FLAG("--gres", "--gres", 0)
#define RF_FLAG_GPU_BIND RF_VALUE_FLAG("--gpu-bind", "--gpu-b", 0)
#define RF_FLAG_TRES_BIND RF_VALUE_FLAG("--tres-bind", "--tres-b", 0)
#define RF_FLAG_NODE_LIST RF_VALUE_FLAG("--nodelist", "--nodel", 'w')
#define RF_FLAG_CPU_BIND RF_VALUE_FLAG("--cpu-bind", "--cpu-b", 0)
#define RF_FLAG_CPU_BIND_ALIAS RF_VALUE_FLAG("--cpu_bind", "--cpu_", 0)
#define RF_FLAG_JOB_ID RF_VALUE_FLAG("--jobid", "--jobi", 0)
#define RF_FLAG_MPI RF_VALUE_FLAG("--mpi", "--mp", 0)
#define RF_FLAG_CLUSTERS RF_VALUE_FLAG("--clusters", "--cluster", 'M')
#define RF_FLAG_WRAP RF_VALUE_FLAG("--wrap", "--wr", 0)
#define RF_FLAG_OVERCOMMIT RF_SWITCH("--overcommit", "--overc", 'O')
#define RF_FLAG_EXACT RF_SWITCH("--exact", "--exa", 0)
#define RF_FLAG_EXCLUSIVE RF_SWITCH("--exclusive", "--exclus", 0)
#define RF_FLAG_OVERLAP RF_SWITCH("--overlap", "--overl", 0)
#define RF_FLAG_INTERACTIVE RF_SWITCH("--interactive", "--int", 0)
#define RF_FLAG_PTY RF_SWITCH("--pty", "--pt", 0)
#define RF_FLAG_QUIET RF_SWITCH("--quiet", "--quie", 'Q')
#define RF_FLAG_TEST_ONLY RF_SWITCH("--test-only", "--tes", 0)
