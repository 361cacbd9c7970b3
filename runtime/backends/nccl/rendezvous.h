/* Takes NCCL's id from rank 0 to the other ranks of its world, and to nobody else. */
#ifndef RANKFIT_RENDEZVOUS_H
#define RANKFIT_RENDEZVOUS_H

#include "backend.h"

enum {
    RENDEZVOUS_PAYLOAD_BYTES = 128
};

/* Rank 0 returns when all have `payload`; the others when it is filled in. */
rankfit_status rendezvous(const struct launch *launch, void *payload, struct failure *failure);

#endif
