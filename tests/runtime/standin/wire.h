/* A communicator's connections: a local socket to each peer. Nothing here blocks for long. */
#ifndef RANKFIT_STANDIN_WIRE_H
#define RANKFIT_STANDIN_WIRE_H

#include "standin.h"

enum {
    MOST_RANKS = 32
};

struct line {
    int listener;
    int socket;
    const char *out; /* what is left to send and to receive */
    size_t out_bytes;
    char *in;
    size_t in_bytes;
};

struct wire {
    uint64_t id;
    int rank;
    int size;
    struct line lines[MOST_RANKS];
};

enum flow {
    FLOW_WAITING,
    FLOW_DONE,
    FLOW_BROKEN /* a peer has closed its end */
};

void wire_open(struct wire *wire, uint64_t id, int rank, int size);
void wire_close(struct wire *wire);

/* True once every peer is connected. */
bool wire_connect(struct wire *wire);

/* Moves what it can of each line's bytes. */
enum flow wire_pump(struct wire *wire);

/* Waits a moment for a line to be ready. False if none is. */
bool wire_linger(const struct wire *wire);

#endif
