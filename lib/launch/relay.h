/* Passing a child's output on in whole lines, each behind its world's label. */
#pragma once

#include "lib/base/text.h"

/* A rank that another program started tells us where signals reach it: its step, or its process
 * id. It writes this and the number to standard error, and the relay takes the line out. */
#define RF_REPORT_PREFIX "\036rankfit-started "

#define RF_NODE_FAILURE "it lost the node"

struct rf_reports {
    uint32_t expected;
    uint32_t count;
    uint32_t *numbers;
};

struct rf_relay {
    int source; /* non-blocking; -1 once closed */
    int target;
    char label[24];             /* if empty, output passes as it comes */
    struct rf_reports *reports; /* or NULL */
    struct rf_message
        *death; /* for srun's own messages: gets the first that tells of a dead rank */
    size_t length;
    char *buffer;
};

/* Passes on what is there to read. False if there was nothing. */
bool rf_relay_pump(struct rf_relay *relay);
/* Passes on the rest, an unfinished line too. */
void rf_relay_close(struct rf_relay *relay);
