/* Reads what /proc tells of a process of the user's own. A process can end between any two reads,
 * so every function has a result for one that has gone. Times are in seconds. */
#pragma once

#include <sys/types.h>

#include "lib/base/text.h"

enum {
    RF_TASK_NAME_SIZE = 16
};

struct rf_process_status {
    char name[RF_TASK_NAME_SIZE];
    char state; /* as ps shows it */
    pid_t parent;
    int wait_status; /* of a zombie */
    double start;    /* on CLOCK_BOOTTIME */
    double cpu;
    double children_cpu; /* of those that it has waited for */
    double resident_bytes;
    uint32_t thread_count;
};

/* The file's beginning, terminated; its length, or 0. A `thread` of 0 means the whole process. */
size_t rf_proc_read(pid_t pid, pid_t thread, const char *name, char *text, size_t size);

/* Returns how many ids it has put into `threads`. */
size_t rf_proc_threads(pid_t pid, pid_t *threads, size_t most);
bool rf_proc_status(pid_t pid, struct rf_process_status *status);
/* Time on a CPU, and ready to run without one. False if the kernel does not keep them. */
bool rf_proc_schedule(pid_t pid, pid_t thread, double *running, double *waiting);
/* From storage or its cache. A process's count includes the children that it has waited for. These
 * two give NAN if they cannot tell. */
double rf_proc_bytes_read(pid_t pid, pid_t thread);
/* With each shared page divided among its users. It takes a walk over all of them. */
double rf_proc_proportional_bytes(pid_t pid);

/* What the children that this process has waited for have used, with their own children. */
void rf_proc_reaped_use(double *cpu, double *bytes_read);
