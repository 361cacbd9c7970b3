/* A request is what the user asks of rankfit with the --dp- options.
 *
 * The table rf_options is all that SPANK, job_submit, the command's --help, its completion and the
 * stored plan know of them. So a new option is a member of struct rf_training, a name in enum
 * rf_option_id and a row in that table. */
#pragma once

#include "planner/request/bounds.h"
#include "planner/request/codec.h"
#include "planner/request/training.h"

struct rf_request {
    struct rf_training training;
    uint32_t auto_workers; /* This command was given --dp-workers=auto, so it chooses a count. */
    uint32_t learned_from; /* the job whose report gave the workers: 0 for a run outside Slurm,
                              RF_UNSET for none */
    uint32_t is_search;    /* then each GPU is a world of its own, as at the busiest moment */
    uint32_t world_count;  /* 0 until given or planned */
    uint32_t world_sizes[RF_MAX_WORLDS];
};

enum rf_option_id {
    RF_OPTION_WORLD_SIZES,
    RF_OPTION_WORKERS,
    RF_OPTION_LOADER,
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
    const char *name; /* without the leading dashes */
    const char *argument;
    const char *help;
    /* Its member of struct rf_training, with its key in a stored plan, its default and bounds. */
    struct rf_count_field field;
    bool is_choice; /* The member holds the value's place among the words of `argument`. */
    /* For a value that is neither a number nor such a choice. */
    bool (*parse)(struct rf_request *request, struct rf_span value, struct rf_message *error);
};

/* Slurm carries an option from SPANK to job_submit under this and its name, with '_' for '-'. */
#define RF_OPTION_VARIABLE_PREFIX "_SLURM_SPANK_OPTION_rankfit_"

/* A job that got no plan keeps its options here for `rankfit run`, as NAME=VALUE;NAME=VALUE. */
#define RF_REQUEST_VARIABLE "SLURM_RANKFIT_REQUEST"

/* On a cluster without job_submit/rankfit, a job has "CPUS GPUS [FLAGS]" here: the least that it
 * needs, and the flags that give it that. Once it has been warned, it has RF_NEEDS_WARNED. */
#define RF_NEEDS_VARIABLE "SLURM_RANKFIT_NEEDS"
#define RF_NEEDS_WARNED "warned"

#define RF_HETEROGENEOUS_REFUSAL                                                              \
    "heterogeneous jobs cannot take --dp- options; submit the training as a job of its own, " \
    "with --dp-world-sizes=N,M for several"

extern const struct rf_option rf_options[RF_OPTION_COUNT];
/* The option of that name, in which `dash` stands for '-'; or RF_OPTION_COUNT. */
enum rf_option_id rf_option_named(struct rf_span name, char dash);

void rf_request_init(struct rf_request *request);
/* `value` is untrusted and may be NULL. After a failure the request must not be planned. */
bool rf_request_set(struct rf_request *request, enum rf_option_id option, const char *value,
                    struct rf_message *error);
/* The same for each of the values that is not NULL. */
bool rf_request_set_all(struct rf_request *request, const char *const values[RF_OPTION_COUNT],
                        struct rf_message *error);
bool rf_request_set_worlds(struct rf_request *request, struct rf_span sizes,
                           struct rf_message *error);

struct rf_job_size {
    uint32_t cpus;
    uint32_t gpus;
};

/* What a search's file says of its job's size. */
struct rf_search_size {
    uint32_t gpus;    /* 0 if it leaves them to the job's flags */
    uint32_t workers; /* These four are as in struct rf_training. */
    uint32_t origin;
    uint32_t loader_mode;
    uint32_t neighbours;
};

/* What the user's reports suggest for --dp-workers=auto. */
struct rf_learned {
    uint32_t workers; /* RF_UNSET if none suggests a count */
    uint32_t job;
};

/* Call these two after the options have been set, in this order. */
bool rf_request_set_search(struct rf_request *request, struct rf_search_size size,
                           struct rf_message *error);
void rf_request_set_learned(struct rf_request *request, struct rf_learned learned);

/* Sets the options that an RF_REQUEST_VARIABLE holds. `options` may be NULL. */
bool rf_request_inherit(struct rf_request *request, const char *options, struct rf_message *error);
/* Gives a search a world of one rank for each GPU. */
bool rf_request_spread_search(struct rf_request *request, uint64_t gpus, struct rf_message *error);
/* Whether every world divides into the mesh and the batch into every world, and whether a loader
 * that is to be set has workers to get. */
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

/* Plain srun can start one world. For more, the rankfit command cuts the job into steps. */
static inline bool rf_request_is_one_world(const struct rf_request *request)
{
    return request->world_count == 1 && !request->is_search;
}
