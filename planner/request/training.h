/* What holds for every world of a request: its workers, its batch and its mesh of tensor, pipeline
 * and data parallelism. The arithmetic here says which ranks load data and how many CPUs each
 * needs. It rests on librankfit's own, so the plan and the running training always agree. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RF_UNSET UINT32_MAX
#define RF_MAX_PER_GPU 32

enum rf_report_mode {
    RF_REPORT_SUMMARY, /* measured, and the output ends with a summary */
    RF_REPORT_QUIET,   /* measured */
    RF_REPORT_NONE
};

#define RF_REPORT_CHOICES "summary|quiet|none"

/* Only workers that the user has asked for reach a loader. */
enum rf_workers_origin {
    RF_ORIGIN_DEFAULT,
    RF_ORIGIN_NUMBER,
    RF_ORIGIN_AUTO /* The probe tunes the loader, and the count only sizes the CPUs. */
};

enum rf_loader_mode {
    RF_LOADER_SET,   /* A training loader that has workers gets the count. */
    RF_LOADER_FORCE, /* So does one that has none. */
    RF_LOADER_KEEP
};

#define RF_LOADER_CHOICES "set|force|keep"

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
    uint32_t loader_mode;  /* enum rf_loader_mode; RF_UNSET unless given */
    uint32_t origin;       /* enum rf_workers_origin */
    uint32_t neighbours;   /* In a search, so many further ranks may share a rank's GPU. */
};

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
