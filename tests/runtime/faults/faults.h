/* What the fault cases share. Each case needs a process of its own, and at least two ranks. */
#ifndef RANKFIT_TESTS_FAULTS_H
#define RANKFIT_TESTS_FAULTS_H

#include "../support/rank.h"

/* Only for waits that are meant to fail, so a loaded machine cannot trip it. */
#define SHORT_TIMEOUT 0.2
/* Far above that, and far below the timeout that the worlds start with. */
#define PROMPT_SECONDS 60

extern const struct test_case PEER_CASES[], MISMATCH_CASES[], WAITING_CASES[], GPU_CASES[];

static inline bool is_last(const rankfit_group *group)
{
    return rankfit_group_rank(group) == rankfit_group_size(group) - 1;
}

/* The last rank, as the others see it once it is gone. */
struct loss {
    rankfit_group *world;
    rankfit_group *survivors;
    int process;
    int signal;
};

/* The last rank sends itself `signal`, and does not return. Start with `launch --lose-last`. */
struct loss lose_last_rank(rankfit_group *world, int signal);

/* Shows that the survivors can still work together, then kills a stopped rank. */
void end_loss(struct loss loss);

#endif
