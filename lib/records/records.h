/* What the records of a job, a run or a search say, once they are read: its allocations, its worlds
 * with their ranks and epochs, and its GPUs. Every report is made from this. Times are Unix times
 * and seconds. What was not measured is NAN, or RF_UNSET in a count. */
#pragma once

#include <math.h>
#include <sys/types.h>

#include "lib/base/string_list.h"
#include "lib/records/pauses.h"
#include "lib/records/usage.h"
#include "planner/request/request.h"

/* `seconds` is steady state, the time within epochs, of which the next three are parts. */
struct rf_training_time {
    double seconds, compute, data, collectives, samples;
    double validation, saving; /* These lie outside `seconds`. */
    double steps;
    double unsplit;  /* Of `seconds`, those in which compute could not be told from data. */
    double turnover; /* Of `data`, the first and last waits of passes that start their workers. */
};

#define RF_NO_TRAINING ((struct rf_training_time){NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN})

/* One epoch, or `count` of them from `epoch` on, which were recorded together. */
struct rf_epoch_record {
    int64_t epoch;
    uint32_t rank_count;
    struct rf_training_time time; /* summed over those ranks and epochs */
    uint32_t count;
};

enum rf_phase {
    RF_PHASE_NONE,
    RF_PHASE_STARTUP,
    RF_PHASE_DATA,
    RF_PHASE_COMPUTE,
    RF_PHASE_COLLECTIVES,
    RF_PHASE_VALIDATION,
    RF_PHASE_SAVING,
    RF_PHASE_SILENT /* It lives, but not even the thread that writes its records runs. */
};

enum {
    RF_WHERE_SIZE = 128,
    RF_WORD_SIZE = 24
};

/* What a rank was doing at `time`, when it was last heard. The phase so far is in the rank's times,
 * unless it is a step that is long overdue. A pause moves `since` and `still_since` forward by its
 * length. */
struct rf_rank_state {
    enum rf_phase in; /* RF_PHASE_NONE after a clean end, or if the program does not tell */
    double time, since, still_since, longest_step;
    char where[RF_WHERE_SIZE]; /* FILE:LINE, or empty */
};

enum rf_exception_cause {
    RF_CAUSE_OTHER,
    RF_CAUSE_GPU_MEMORY,
    RF_CAUSE_SHARED_MEMORY,
    RF_CAUSE_COLLECTIVE_TIMEOUT,
    RF_CAUSE_PEER /* It only says that another rank went away. */
};

struct rf_exception {
    char name[RF_NAME_SIZE]; /* empty if there was none */
    enum rf_exception_cause cause;
    double time;
    char where[RF_WHERE_SIZE];
};

/* What the probe did with the training's loader, in the words of its last `loader` line. They are
 * empty if there is none, as without --dp-workers or PyTorch. */
struct rf_loader_record {
    char state[RF_WORD_SIZE], reason[RF_WORD_SIZE], limit[RF_WORD_SIZE];
    double workers, own_workers; /* its last count, and the script's */
    /* When a tuned count had settled, or else 0; and the share of data in steady state since. */
    double settled_at, settled_data;
};

struct rf_memory_level {
    double since, bytes;
};

#define RF_TIMED_OUT 124 /* the status of timeout(1), once it has ended its command */

/* How a process ended. */
struct rf_process_end {
    double time;     /* NAN if it still runs, or if its end was not seen */
    uint32_t status; /* its exit status; 0 after a signal */
    uint32_t signal; /* 0 if it has exited */
    /* It was told to end, so the status is no fault of its own: by SIGTERM, SIGINT or SIGHUP, by
     * timeout(1), or as Slurm cancelled, timed out, preempted or requeued the job. */
    bool was_stopped;
};

static inline bool rf_ending_is_failure(const struct rf_process_end *ending)
{
    return (ending->status || ending->signal) && !ending->was_stopped;
}

/* A shell passes a signal on as a status. */
static inline bool rf_ending_is_by(const struct rf_process_end *ending, uint32_t signal)
{
    return ending->signal == signal || ending->status == 128 + signal;
}

struct rf_rank_record {
    uint32_t rank, world_size;
    uint32_t cpus;
    uint32_t planned_workers, planned_rank_cpus;
    char node[RF_HOST_SIZE], gpu[RF_NAME_SIZE];
    double start, end;
    bool is_open; /* its monitor has not written its last line */
    /* The second is that of the launcher or script that it ran in, or else its own again. */
    struct rf_process_end ending, task_ending;
    /* The kernel killed so many processes of its step on its node for memory, under this limit in
     * bytes. They are NAN without a cgroup. */
    double oom_kills, oom_limit;
    /* The latest time of 5 s or more in which it and its workers used under a tenth of a CPU, and
     * read under 100 kB a second; NAN if there was none. A pause ends it. */
    double quiet_from, quiet_until;
    double startup;
    struct rf_training_time trained;
    double paused;     /* between start and end; `startup` and `trained` are without it */
    double neighbours; /* It held one part in this many, plus 1, of a GPU that candidates shared. */
    double last_batch;
    struct rf_rank_state state;
    struct rf_exception exception;
    struct rf_loader_record loader;
    struct rf_usage usage;
    /* From its first batch, or from when its loader had settled, to its last batch. Without
     * progress records, it covers its whole life. */
    struct rf_usage steady_usage;
    double steady_usage_seconds;
    /* The time in which it surely held its memory. Earlier, that may have counted with the rest's.
     * Its end is known only to within a pause, in which the next program may have begun. */
    double holds_from, holds_until;
    /* Only a rest has levels, as its programs follow one another. Each holds until the next. */
    struct rf_memory_level *levels;
    size_t level_count;
};

struct rf_world_record {
    char *series;          /* a candidate's name, or which world of the job it is */
    uint32_t rung, target; /* The rung is 0 if the candidate runs through them all. */
    uint32_t shared_gpu;   /* Unless 0, worlds with the same number ran on one GPU. */
    bool is_script;        /* what a batch script itself has started */
    double start;
    double launched; /* before that, by rankfit; it orders the worlds */
    struct rf_rank_record *ranks;
    size_t rank_count;
    struct rf_epoch_record *epochs;
    size_t epoch_count;
};

/* A GPU. Each second counts once, however many monitors saw it, and pauses are left out. While
 * others used it too, its utilisation and memory are those of the job's own processes. */
struct rf_device_record {
    char *uuid, *name, *node;
    char *id;              /* as a rank's `gpu` names it, or NULL */
    bool is_slice;         /* of a GPU in MIG mode, which has neither utilisation nor energy */
    bool is_shared;        /* Others used it for more than a moment. */
    bool is_second_choice; /* A script's record that lacks its start yields to those of steps. */
    double from, until;    /* the first and the last time at which it was watched */
    /* Of the time watched, the job had a process on it for so long, and others for so long. What
     * is on it and cannot be told from the job's own counts as the job's. */
    double watched_seconds, used_seconds, shared_seconds;
    double seconds,
        busy_seconds; /* the time with a known utilisation, and that time weighted by it */
    double gpm_seconds, sm_seconds, tensor_seconds; /* likewise for SM and tensor activity */
    double joules;                                  /* NAN if it is shared */
    /* When it last had any utilisation, and an SM activity of 30%; at least when that was first
     * known, or a pause ended. */
    double busy_at, worked_at;
    double memory, peak_memory;
};

/* A node's memory, in bytes. */
struct rf_node_record {
    char name[RF_HOST_SIZE];
    /* These are of the job's cgroup, and NAN without one. The peak has files in /dev/shm, but no
     * page cache that the kernel could drop. */
    double peak_memory, memory_limit, oom_kills;
    /* The fullest /dev/shm that a task saw. Unless the job has its own, others' files count too. */
    double shm_size, shm_peak;
};

enum rf_job_state {
    RF_JOB_ENDED,
    RF_JOB_CUT_SHORT, /* or running, until somebody has asked */
    RF_JOB_RUNNING
};

/* A requeued job has several allocations, and a search may have many jobs. */
struct rf_allocation_record {
    uint32_t id; /* 0 outside Slurm */
    uint32_t restart;
    char *name, *cluster, *partition, *submit_dir;
    char *training; /* see lib/node/training_name.h; NULL if unknown, and empty for several */
    char *host;     /* with `pid`, of a run outside Slurm */
    uint32_t pid;
    uid_t user; /* the folder's owner: a record could name anyone */
    double start, end;
    double paused; /* between start and end */
    double last_launch;
    enum rf_job_state state;
    bool has_grant, has_script; /* The controller has been asked, and has said the latter. */
    bool has_planned_ranks;     /* It asked for a rank on each GPU. */
    double nodes, gpus, cpus, planned_cpus, shortfall, memory;
};

/* Start from all zeros. */
struct rf_records {
    char *search_name; /* NULL unless it is a search's */
    struct rf_allocation_record *allocations;
    size_t allocation_count;
    struct rf_world_record *worlds;
    size_t world_count;
    struct rf_world_record *rests; /* processes that belong to no rank, a "rank" per task */
    size_t rest_count;
    bool ranks_are_guessed; /* none was found, so the tasks stand for them */
    bool probe_is_off;      /* in some process; a warning has the reason */
    const char *lost_probe; /* why PyTorch ran without it, and the fix; a warning has it too */
    struct rf_device_record *devices;
    size_t device_count;
    struct rf_pauses pauses; /* of the job that is being read */
    struct rf_node_record *nodes;
    size_t node_count;
    struct rf_strings warnings;
};

/* These add to `records`. A launch's folder may also be one that the user has named in
 * RANKFIT_RECORDS. With `facts_only`, launches are left out. */
void rf_records_read_job(struct rf_records *records, const char *folder, bool facts_only);
void rf_records_read_launch(struct rf_records *records, const char *folder);
/* Call it once, after all has been read. */
void rf_records_finish(struct rf_records *records);
void rf_records_clear(struct rf_records *records);

/* A sum in which what was not measured is left out; NAN if nothing was. */
static inline double rf_sum(double one, double other)
{
    return isnan(one) ? other : isnan(other) ? one : one + other;
}

static inline double rf_count_or_nan(uint32_t count)
{
    return count == RF_UNSET ? NAN : (double)count;
}

/* The members of struct rf_training_time, by the names that they have in records. */
extern const struct rf_usage_field
    rf_training_fields[sizeof(struct rf_training_time) / sizeof(double)];
#define RF_TRAINING_FIELDS (sizeof(rf_training_fields) / sizeof(*rf_training_fields))

static inline double *rf_training_field(struct rf_training_time *time, size_t index)
{
    return (double *)(void *)((char *)time + rf_training_fields[index].offset);
}

void rf_training_time_add(struct rf_training_time *sum, const struct rf_training_time *part);
double rf_world_end(const struct rf_world_record *world);
