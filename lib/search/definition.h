/* A definition is a search as its YAML file describes it, checked and with the defaults filled in.
 * It never changes while the search runs. When a search is taken up again, the stored definition is
 * compared with the file's, so that results of different searches are never mixed. */
#pragma once

#include "lib/base/string_list.h"
#include "lib/search/executor.h"
#include "planner/request/request.h"
#include "planner/rungs/preview.h"

enum {
    RF_MAX_CANDIDATES = 10000,
    RF_WIDEST_LABEL = 40
};

struct rf_candidate {
    char *name;
    char *label; /* for people: no other has it, and it takes at most RF_WIDEST_LABEL columns */
    struct rf_strings args;
    struct rf_strings parameters; /* Names and values take turns. A listed candidate has none. */
    char *values;                 /* those that vary, if its label shows them */
    bool is_drawn;
    uint32_t micro_batch; /* its own, or the search's */
    bool is_fixed;
    size_t line;
    uint32_t place; /* by which order.c sorts */
};

/* The keys that only the slurm executor takes. */
enum rf_slurm_key {
    RF_KEY_PARTITION,
    RF_KEY_ACCOUNT,
    RF_KEY_QOS,
    RF_KEY_TIME,
    RF_KEY_MEMORY,
    RF_KEY_MODULE,
    RF_KEY_IMAGE,
    RF_SLURM_KEY_COUNT
};

struct rf_definition {
    char *source; /* the file's bytes */
    size_t source_size;
    struct rf_strings texts; /* owns the single strings below, but for container_mounts */
    char *name;
    struct rf_strings command;
    char *metric;
    char *pattern; /* Unless NULL, the script prints its metric, and has one world size. */
    bool maximise;
    struct rf_algorithm algorithm;
    uint32_t finals[RF_MAX_RUNGS]; /* 0 unless a stored search has settled it */
    bool counts_steps;

    enum rf_strategy strategy;
    uint32_t gpus;    /* 0 if not given */
    uint32_t workers; /* These three are as in struct rf_training. */
    uint32_t origin;
    uint32_t loader_mode;
    uint32_t per_gpu; /* candidates; with more than 1, every world size is 1 */
    uint32_t global_batch;
    uint32_t micro_batch;
    uint32_t size_count;
    uint32_t sizes[RF_MAX_SIZES]; /* the allowed world sizes, ascending */

    const struct rf_executor *executor; /* NULL if not given */
    char *output_dir;                   /* NULL if not given */
    uint32_t max_concurrent;
    struct rf_strings node_setup;
    double silence_seconds; /* 0: for ever */
    double stop_seconds;
    uint32_t retries;
    bool starts_warm;
    char *slurm[RF_SLURM_KEY_COUNT]; /* NULL if not given */
    char *container_image;           /* These three are for pyxis, and NULL if not given. */
    char *container_mounts;
    char *container_workdir;

    uint32_t candidate_count;
    struct rf_candidate *candidates;
    struct rf_strings legends; /* These say which parameters the labels show. */
    struct rf_strings ranges;  /* of `sample`: names take turns with "linear" or "log" */
};

/* NULL, with the file and the line in `error`, if it cannot be used. */
struct rf_definition *rf_definition_read(const char *path, struct rf_message *error);
void rf_definition_destroy(struct rf_definition *definition);

/* A label may hold its candidate's number, so call this once their order is settled. */
void rf_definition_label(struct rf_definition *definition);

/* The first part that differs in what decides the results, or NULL. It leaves out the candidates
 * and the rungs, which may grow. */
const char *rf_definition_difference(const struct rf_definition *one,
                                     const struct rf_definition *other);
bool rf_candidate_is_same(const struct rf_candidate *one, const struct rf_candidate *other);

/* The target by which candidates size their schedules in that rung. */
static inline uint32_t rf_final_of(const struct rf_definition *definition, uint32_t rung)
{
    const struct rf_algorithm *algorithm = &definition->algorithm;

    return definition->finals[rung] ? definition->finals[rung]
                                    : algorithm->targets[algorithm->rung_count - 1];
}

/* 0 if that world size does not keep the global batch. */
uint32_t rf_candidate_accumulation(const struct rf_definition *definition,
                                   const struct rf_candidate *candidate, uint32_t world_size);
