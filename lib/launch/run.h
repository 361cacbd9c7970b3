/* The one way to start worlds, for `rankfit run` and for every try of a search.
 *
 * A caller fills in the first part of a run. rf_steps_prepare or rf_local_prepare then creates its
 * worlds, as job steps or as processes on this machine, and the supervisor starts and follows them.
 * In the end each world has a result. Every rank begins as `rankfit start-rank`, which sets it up
 * and then stays above the user's command as its forwarder. */
#pragma once

#include <sys/resource.h>

#include "lib/base/event_loop.h"
#include "lib/base/notify.h"
#include "lib/base/string_list.h"
#include "lib/launch/relay.h"
#include "lib/launch/world_result.h"
#include "lib/slurm/allocation.h"
#include "planner/ranks/launch.h"

/* Carries a world's launch to start-rank. It holds the rendezvous's address and secret, and every
 * user can read a command line, in ps and in Slurm's accounting. */
#define RF_WORLD_LAUNCH_VARIABLE "RANKFIT_WORLD_LAUNCH"

enum rf_starter {
    RF_START_DIRECTLY,
    RF_START_BY_MPIEXEC,
    RF_START_BY_SRUN
};

/* A process has three outputs. The third has srun's own messages, or a direct rank's events. */
enum rf_channel {
    RF_CHANNEL_OUTPUT,
    RF_CHANNEL_ERRORS,
    RF_CHANNEL_NEWS,
    RF_CHANNEL_COUNT
};

struct rf_process {
    pid_t pid;  /* The leader of a session and a process group, or 0 if none is running. */
    int orders; /* Unless 0, its ranks stay for as long as this input of theirs is open. */
    struct rf_relay relays[RF_CHANNEL_COUNT];
};

/* What is left of a world between two runs; see kept_world.h. */
struct rf_kept_world {
    struct rf_process *processes; /* NULL if there is nothing */
    uint32_t process_count;
    uint32_t port;
};

typedef void rf_tap(void *context, int stream, struct rf_span text);

struct rf_world {
    struct rf_launch launch;
    enum rf_starter starter;
    struct rf_strings prefix; /* srun or mpiexec with its flags, to stand before rankfit. */
    const char *program;      /* rankfit's path in a container, or NULL. */
    char *cpus;               /* A list for each rank, between slashes, or NULL. */
    struct rf_strings environment;
    uint32_t job_id;
    uint32_t shared_gpu;   /* Unless 0, this tells the records which worlds share a GPU. */
    uint32_t waves_before; /* So many waves of other worlds must be up before it starts. */
    rf_tap *tap;           /* See tap.h. */
    void *tap_context;

    char *mpi_folder;       /* mpiexec keeps its temporary files there. */
    uint32_t process_count; /* There is one for each rank that is started directly, or else one. */
    struct rf_process *processes;
    uint32_t ranks_up;
    uint32_t step_id;
    pid_t *forwarders;   /* Each rank's forwarder, once it has told of its start. */
    char **gpus;         /* Likewise, the name of its GPU. */
    bool srun_complains; /* srun has told of a dead rank or a lost node. */
    double kill_time;    /* When to kill what is left of a failed world, or 0. */
    double held_until;   /* How long `held_signal` waits for the news of the ranks' start. */
    int held_signal;
    bool is_resumed;
    bool was_signalled;
    uint32_t stays, stopped_stays; /* They count such events. */
    double cold_seconds;           /* A warm start would have saved them. */
    struct rf_world_result result;
};

struct rf_run {
    const struct rf_allocation *job; /* The job that this process is in, or NULL. */
    struct rf_request request;
    const char *cpu_bind; /* The user's --cpu-bind, or NULL. */
    char **command;
    struct rf_strings environment;
    sigset_t blocked; /* The ranks start with these signals blocked. */
    rf_notify *notify;
    void (*on_up)(void);        /* If set, this is called once the ranks of all worlds are up. */
    struct rf_kept_world *kept; /* If set, the run's one world is taken from it, and left in it. */

    bool is_machine_at_fault; /* The run could not start, although the request is sound. */
    struct rf_world *worlds;  /* There is one for each world of the request. */
    struct rlimit open_files; /* The limit that we found, and that the ranks get. */
    struct rf_loop loop;
    uint32_t waves_started;
};

/* Completes and checks the request, then creates each world with its port. `share` is the CPUs per
 * rank from which the default workers come. */
bool rf_run_create_worlds(struct rf_run *run, uint32_t share, uint32_t job_id,
                          struct rf_message *error);
void rf_run_clear(struct rf_run *run);
