/* The --dp- options: one table and one parser for SPANK, job_submit and the command. */
#pragma once

#include "lib/base/text.h"
#include "planner/request/bounds.h"

#define RF_UNSET UINT32_MAX

enum rf_report_mode {
    RF_REPORT_SUMMARY, /* measured, and the output ends with a summary */
    RF_REPORT_QUIET,   /* measured */
    RF_REPORT_NONE
};

#define RF_REPORT_CHOICES "summary|quiet|none"

/* What holds for every world of a request. */
struct rf_training {
    uint32_t workers;      /* RF_UNSET until given or planned */
    uint32_t rank_cpus;    /* RF_UNSET until given or planned */
    uint32_t worker_cpus;  /* what one worker gets: a thread, or the threads of a core */
    uint32_t global_batch; /* 0 if not given */
    uint32_t micro_batch;  /* 0 if not given */
    uint32_t tensor_parallel;
    uint32_t pipeline_parallel;
    uint32_t no_variables; /* --dp-env=none */
    uint32_t report;       /* enum rf_report_mode; RF_UNSET unless given */
};

struct rf_request {
    struct rf_training training;
    uint32_t auto_workers; /* --dp-workers=auto */
    uint32_t learned_from; /* the job whose report gave the workers: 0 for a run outside Slurm,
                              RF_UNSET for none */
    uint32_t is_search;    /* then each GPU is a world of its own, as at the busiest moment */
    uint32_t world_count;  /* 0 until given or planned */
    uint32_t world_sizes[RF_MAX_WORLDS];
};

enum rf_option_id {
    RF_OPTION_WORLD_SIZES,
    RF_OPTION_WORKERS,
    RF_OPTION_RANK_CPUS,
    RF_OPTION_GLOBAL_BATCH,
    RF_OPTION_MICRO_BATCH,
    RF_OPTION_TENSOR_PARALLEL,
    RF_OPTION_PIPELINE_PARALLEL,
    RF_OPTION_SEARCH,
    RF_OPTION_ENV,
    RF_OPTION_REPORT,
    RF_OPTION_COUNT,
};

struct rf_option {
    const char *name;     /* without the leading dashes */
    const char *variable; /* how Slurm carries it from SPANK to job_submit */
    const char *argument;
    const char *help;
};

#define RF_OPTION_VARIABLE_PREFIX "_SLURM_SPANK_OPTION_rankfit_"

/* In a job that was not resized, its options as NAME=VALUE;NAME=VALUE, for `rankfit run`. */
#define RF_REQUEST_VARIABLE "SLURM_RANKFIT_REQUEST"

/* In a job of a cluster without job_submit/rankfit: "CPUS GPUS [FLAGS]", the least that it needs
 * and the flags that give it that; or, once its script has been warned, the second. */
#define RF_NEEDS_VARIABLE "SLURM_RANKFIT_NEEDS"
#define RF_NEEDS_WARNED "warned"

extern const struct rf_option rf_options[RF_OPTION_COUNT];

void rf_request_init(struct rf_request *request);
/* `value` is untrusted and may be NULL. After a failure the request must not be planned. */
bool rf_request_set(struct rf_request *request, enum rf_option_id option, const char *value,
                    struct rf_message *error);
bool rf_request_set_worlds(struct rf_request *request, struct rf_span sizes,
                           struct rf_message *error);
/* The numbers that the submitting process has made of the search file: its GPUs and its workers,
 * as GPUS,WORKERS, either empty if the file leaves it open. Call it after the other options. */
bool rf_request_set_search(struct rf_request *request, const char *numbers,
                           struct rf_message *error);
/* For --dp-workers=auto, what the submitting process has found in the user's reports: WORKERS,JOB.
 * Anything else, and NULL, means that it found nothing. Call it last. */
void rf_request_set_learned(struct rf_request *request, const char *numbers);
/* Over `request`, the options of an RF_REQUEST_VARIABLE, which may be NULL. */
bool rf_request_inherit(struct rf_request *request, const char *options, struct rf_message *error);
bool rf_request_spread_search(struct rf_request *request, uint64_t gpus, struct rf_message *error);
/* Whether every world divides into the mesh, and the batch into every world. */
bool rf_request_check(const struct rf_request *request, struct rf_message *error);
uint32_t rf_request_ranks(const struct rf_request *request);
bool rf_request_same_worlds(const struct rf_request *one, const struct rf_request *other);
void rf_request_write_worlds(const struct rf_request *request, char separator,
                             struct rf_text *text);

/* Without --dp-world-sizes and --dp-search, the job's tasks stay plain Slurm's. */
static inline bool rf_request_keeps_tasks(const struct rf_request *request)
{
    return request->world_count == 0 && !request->is_search;
}

/* Then plain srun starts it. Otherwise the rankfit command cuts the job into steps. */
static inline bool rf_request_is_one_world(const struct rf_request *request)
{
    return request->world_count == 1 && !request->is_search;
}

/* The ranks that hold one copy of the model; every world is a multiple of this. */
static inline uint64_t rf_training_replica(const struct rf_training *training)
{
    return (uint64_t)training->tensor_parallel * training->pipeline_parallel;
}

/* Whether a world of this size divides into the mesh, and the batch into it. */
bool rf_training_suits(const struct rf_training *training, uint32_t world_size);

/* One world's batch, with the missing size derived. Both sizes are 0 if neither was given. */
struct rf_batch {
    uint64_t global;
    uint32_t micro;
    uint32_t accumulation_steps;
};

/* These take the sizes of a request that has passed rf_request_check. */
struct rf_batch rf_training_batch(const struct rf_training *training, uint32_t world_size);
bool rf_training_loads(const struct rf_training *training, uint32_t world_size, uint32_t rank);
/* How many of the ranks below `rank` load. */
uint32_t rf_training_loaders_below(const struct rf_training *training, uint32_t world_size,
                                   uint32_t rank);
/* The CPUs of one rank and its workers, before rounding to cores. At least 1. */
uint32_t rf_training_need(const struct rf_training *training, bool loads);
