/* What the monitor knows of the processes below a task. A member is a process, and a group is a
 * rank with its loader workers. tree.h keeps these up to date. */
#pragma once

#include "agent/monitor/identify.h"
#include "lib/node/cgroup.h"
#include "lib/node/procfs.h"
#include "lib/records/usage.h"

struct rf_thread {
    pid_t id;
    enum rf_thread_kind kind; /* by its name */
    bool is_listed;
    uint32_t looks;            /* samples before which it had run */
    uint32_t idle_looks;       /* the latest ones, before which it had not */
    struct rf_use total, step; /* so far, and since the sample before */
};

struct rf_member {
    pid_t pid;
    struct rf_member *parent; /* NULL for the task, and for an orphan */
    size_t group;
    size_t booked_group; /* which has what it used until the sample before */
    bool leads_group;
    bool trains; /* It writes progress, or has the threads of a process group. */
    bool looks_like_worker;
    bool is_worker;
    bool serves_worker; /* it is one, or was started by one */
    bool served_worker; /* so its use until the sample before is the workers' */
    bool is_wrapper;
    bool had_new_name; /* at the sample before */
    bool is_foreign;   /* Another monitor measures it, or it is that monitor. */
    bool had_foreign_children;
    bool has_worker_children; /* now, or among those that have gone */
    bool had_worker_children; /* that have gone */
    bool has_gone;
    double next_progress_look; /* on CLOCK_BOOTTIME */
    double next_probe_look;    /* when it has used this much CPU time */
    struct rf_process_status status, before;
    double bytes_read, bytes_read_before;
    /* What its children had used when last seen. It comes again in the parent's own counters once
     * they are waited for. */
    struct rf_use credit;
    struct rf_thread *threads;
    size_t thread_count;
};

/* A rank with its workers. The first group is the rest: what belongs to no rank. */
struct rf_group {
    struct rf_rank_place place;
    pid_t pid;
    uint32_t cpus;
    double start, end; /* on CLOCK_BOOTTIME; it ends at the latest sample while it lives */
    double paused_before, paused;              /* the step's seconds of pauses at those two times */
    double active_at, quiet_from, quiet_until; /* as in struct rf_rank_record */
    bool is_alive;
    bool has_trainer;
    int watch, status; /* of its leader; see ending.h */
    double exited;     /* when that was seen to end, or 0 */
    bool was_stopped;
    struct rf_usage usage;
    double measured_resident;          /* the highest at which its memory has been measured */
    double step_loading, step_workers; /* for the accounting of one sample */
    struct rf_use used_before;         /* likewise */
    double kept, kept_memory;          /* of the last sample that stays in the record */
    bool is_closed;                    /* Its last lines are in the record. */
};

struct rf_process_tree {
    struct rf_member **members; /* parents come before their children */
    size_t member_count;
    struct rf_group *groups;
    size_t group_count;
    /* A rank's progress record is this, its process id and ".jsonl". It is NULL without a folder.
     */
    char *progress_stem;
    bool is_rank; /* The task is one itself, so no others are looked for. */
    struct rf_cgroup *cgroup;
    double opened, sampled; /* on CLOCK_BOOTTIME */
    double paused;          /* the step's seconds of pauses at that sample */
    const char *lost_probe; /* why a member runs PyTorch without the probe, or NULL */
    bool has_had_foreign;
    bool knows_waits;
};
