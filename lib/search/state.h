/* The state of a search, and its stored form in state.json.
 *
 * The state is a table with an attempt for each candidate and rung: the work that takes the
 * candidate to that rung's target. An attempt may need several tries, as a try can pause or lose
 * its node. The stored form calls the attempts "legs". */
#pragma once

#include "lib/base/json_values.h"
#include "lib/base/notify.h"
#include "lib/search/definition.h"

enum rf_attempt_status {
    RF_ATTEMPT_ABSENT, /* the candidate has not reached this rung */
    RF_ATTEMPT_WAITING,
    RF_ATTEMPT_RUNNING,
    RF_ATTEMPT_DONE,
    RF_ATTEMPT_FAILED
};

enum rf_fault {
    RF_FAULT_CRASH,      /* or a hang, or a result that cannot be used */
    RF_FAULT_MEMORY,     /* The node's memory ran out, which candidates may share. */
    RF_FAULT_DIVERGED,   /* The metric is no finite number. */
    RF_FAULT_NO_METRIC,  /* The result is sound, but lacks the objective's metric. */
    RF_FAULT_GPU_MEMORY, /* It counts as a crash, unless the GPU was shared. */
    RF_FAULT_NOT_OWN     /* The machine, a signal or a time limit kept it from its target. */
};

/* The stored names of the above. The first is empty, and so left out. */
extern const char *const rf_faults[];

struct rf_attempt {
    uint32_t candidate;
    uint32_t rung;
    uint32_t status; /* enum rf_attempt_status */
    uint32_t world_size;
    uint32_t tries;
    uint32_t paused_try; /* whose checkpoint the next goes on from; 0 if none */
    uint32_t pauses;
    uint32_t losses;       /* to failed nodes, signals and full disks */
    uint32_t crashes;      /* since it last got anywhere */
    uint32_t alone_size;   /* Unless 0, it gets its nodes to itself, with at most so many ranks. */
    uint32_t fault;        /* enum rf_fault, of its latest failure */
    uint32_t is_displaced; /* It was promoted, but later results have taken its place. */
    uint32_t job_id;       /* under the slurm executor */
    double started;        /* by the wall clock */
    double seconds;
    double cold_seconds; /* Of those, a warm start would have saved so many. */
    double metric;
    char *reason;     /* of its failure, or for which Slurm keeps its job waiting */
    char *crash_gpus; /* on which it has crashed, or NULL */
};

static inline bool rf_attempt_counts(const struct rf_attempt *attempt)
{
    return attempt->status != RF_ATTEMPT_ABSENT && !attempt->is_displaced;
}

/* A displaced attempt waits until it counts again. */
static inline bool rf_attempt_is_due(const struct rf_attempt *attempt)
{
    return attempt->status == RF_ATTEMPT_WAITING && !attempt->is_displaced;
}

enum rf_search_status {
    RF_SEARCH_RUNNING,
    RF_SEARCH_INTERRUPTED,
    RF_SEARCH_COMPLETE,
    RF_SEARCH_PARTIAL,
    RF_SEARCH_DOUBTFUL, /* There is a winner, but a candidate that failed might have beaten it. */
    RF_SEARCH_FAILED
};

extern const char *const rf_search_statuses[];

struct rf_search {
    char *folder; /* absolute */
    struct rf_definition *definition;
    rf_notify *notify;   /* Whoever moves the search on sets it. */
    int controller_lock; /* The descriptor by which the controller holds the folder. */
    char *id;
    char *name;
    char *directory; /* in which the candidates run */
    uint32_t status; /* enum rf_search_status */
    uint32_t rung;   /* the first that is not decided, or the last */
    uint32_t prunes;
    uint32_t is_check; /* then only --check starts anything */
    double stop_after; /* seconds into an attempt, for --check; 0: never */

    /* These are as the last controller found them. */
    const struct rf_executor *executor;
    uint32_t workers;
    uint32_t origin;
    uint32_t loader_mode;
    struct rf_capacity capacity;
    uint32_t guard_job;
    json_object *gpu_health; /* See gpu_health.h. */
    uint32_t largest_retry;  /* The largest world that can avoid all suspects; it is not stored. */

    struct rf_attempt *attempts;
};

static inline struct rf_attempt *rf_attempt_of(const struct rf_search *search, uint32_t candidate,
                                               uint32_t rung)
{
    return &search->attempts[(size_t)candidate * search->definition->algorithm.rung_count + rung];
}

static inline size_t rf_attempt_total(const struct rf_search *search)
{
    return (size_t)search->definition->candidate_count * search->definition->algorithm.rung_count;
}

/* Goes through the table, candidate by candidate. */
#define RF_FOR_EACH_ATTEMPT(attempt, search)                 \
    for (struct rf_attempt * (attempt) = (search)->attempts; \
         (attempt) < (search)->attempts + rf_attempt_total(search); (attempt)++)

static inline const struct rf_candidate *rf_candidate_of(const struct rf_search *search,
                                                         const struct rf_attempt *attempt)
{
    return &search->definition->candidates[attempt->candidate];
}

static inline bool rf_search_has_ended(const struct rf_search *search)
{
    return search->status >= RF_SEARCH_COMPLETE;
}

static inline bool rf_search_is_unsuccessful(const struct rf_search *search)
{
    return search->status >= RF_SEARCH_DOUBTFUL;
}

size_t rf_search_count(const struct rf_search *search, enum rf_attempt_status status);

/* Every candidate then waits for the first rung. The search takes over `definition`. */
struct rf_search *rf_search_create(const char *folder, struct rf_definition *definition);
/* Takes over another definition, which must have room for every attempt that is not absent. */
void rf_search_redefine(struct rf_search *search, struct rf_definition *definition);
void rf_search_destroy(struct rf_search *search);

bool rf_search_is_in(const char *folder);
struct rf_search *rf_search_load(const char *folder, struct rf_message *error);
bool rf_search_save(const struct rf_search *search, struct rf_message *error);
/* Saves the copy of the search file that rf_search_load reads. */
bool rf_search_save_definition(const struct rf_search *search, struct rf_message *error);
