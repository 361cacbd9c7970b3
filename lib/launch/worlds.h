/* The processes that `rankfit run` starts, world by world. */
#pragma once

#include <sys/types.h>

#include "lib/base/string_list.h"
#include "lib/launch/relay.h"
#include "planner/ranks/launch.h"
#include "planner/request/site.h"

/* Carries a world's launch to start-rank. It holds the rendezvous's address and secret, and every
 * user can read a command line, in ps and in Slurm's accounting. */
#define RF_WORLD_LAUNCH_VARIABLE "RANKFIT_WORLD_LAUNCH"
/* A folder in which each rank that succeeds leaves a file, with its number for a name. */
#define RF_SUCCESSES_VARIABLE "RANKFIT_WORLD_SUCCESSES"
#define RF_START_RANK "start-rank"

enum rf_starter {
    RF_START_DIRECTLY,
    RF_START_BY_MPIEXEC,
    RF_START_BY_SRUN
};

/* A process's outputs. srun writes its tasks' errors apart from its own, to a third descriptor, so
 * that no rank's text can pass for the news of a death. */
enum rf_channel {
    RF_CHANNEL_OUTPUT,
    RF_CHANNEL_ERRORS,
    RF_CHANNEL_SRUN,
    RF_CHANNEL_COUNT
};

enum {
    RF_TASK_ERRORS_DESCRIPTOR = 3
};

struct rf_process {
    struct rf_strings command;
    pid_t pid; /* also of its session and process group; 0 unless it is running */
    struct rf_relay relays[RF_CHANNEL_COUNT];
};

struct rf_world {
    struct rf_launch launch;
    enum rf_starter starter;
    uint32_t job_id;             /* under srun */
    uint32_t waves_before;       /* of other worlds, whose ranks must be up before it starts */
    void (*on_up)(void);         /* If it is set, it is called once the ranks are up. */
    struct rf_strings variables; /* NAME=VALUE, on top of our own */
    char *mpi_folder;            /* mpiexec's temporary files, or NULL */
    uint32_t process_count;      /* one per rank when started directly, else one */
    struct rf_process *processes;
    struct rf_reports reports;
    struct rf_message death; /* of a rank, as srun tells it; empty until then */
};

/* What `rankfit run` was asked for. */
struct rf_run {
    struct rf_request request;
    struct rf_port_range ports;
    const char *cpu_bind; /* the user's, or NULL */
    char **command;
    struct rf_world *worlds; /* one per world of the request, once the request is complete */
};

/* For a run without a plan. */
struct rf_port_range rf_run_site_ports(void);

/* Completes and checks the request, then creates each world with its port. `share` is the CPUs
 * per rank from which the default workers come. Returns an exit status, after printing any error.
 */
int rf_run_create_worlds(struct rf_run *run, uint32_t share, uint32_t job_id);
void rf_run_destroy_worlds(struct rf_run *run);

void rf_world_set_starter(struct rf_world *world, enum rf_starter starter);
/* Ends a process's command: rankfit start-rank SOURCE CPUS COMMAND... */
void rf_add_rank_command(const char *source, const char *cpus, char *const *command,
                         struct rf_strings *words);
