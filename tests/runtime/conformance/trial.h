/* One operation on a group, from its input to the check of its output against the reference. */
#ifndef RANKFIT_TESTS_TRIAL_H
#define RANKFIT_TESTS_TRIAL_H

#include "../support/rank.h"

enum operation {
    ALL_REDUCE,
    REDUCE_SCATTER,
    BROADCAST,
    ALL_GATHER,
    RING,         /* each rank sends to the next and receives from the one before, at once */
    SEND_TO_NEXT, /* the root sends to the rank after it, and the others do nothing */
    OPERATION_COUNT
};

struct trial {
    enum operation operation;
    rankfit_dtype dtype;
    rankfit_op op;
    size_t count; /* as the call takes it */
    int root;
    bool in_place;
    bool asynchronous;
    rankfit_stream stream;

    /* Set by trial_prepare(). */
    rankfit_group *group;
    rankfit_work *work;
    char *arena;  /* in the backend's memory: the input, the output, and margins around them */
    char *before; /* a copy of it on the host */
    size_t arena_bytes;
    size_t input_at;
    size_t output_at;
};

void trial_prepare(struct trial *trial, rankfit_group *group);
void trial_start(struct trial *trial);

/* Also checks that nothing but the output has changed. */
void trial_check(struct trial *trial);
void trial_free(struct trial *trial);

/* All four. */
void run_trial(rankfit_group *group, struct trial trial);

/* Each operation once, from each root. */
void try_every_operation(rankfit_group *group);

#endif
