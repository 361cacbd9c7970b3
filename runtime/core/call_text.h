/* Calls in words, and the errors that name them. */
#ifndef RANKFIT_CALL_TEXT_H
#define RANKFIT_CALL_TEXT_H

#include "backend.h"

enum {
    CALL_TEXT_BYTES = 160
};

/* As "all-reduce (sum) of 1024 float32". Returns `text`. */
const char *describe_call(const struct call *call, char text[CALL_TEXT_BYTES]);

#endif
