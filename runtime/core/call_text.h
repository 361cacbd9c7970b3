/* Every error names the call in which it happened. This module puts a call into words for that. */
#ifndef RANKFIT_CALL_TEXT_H
#define RANKFIT_CALL_TEXT_H

#include "backend.h"

enum {
    CALL_TEXT_BYTES = 160
};

/* Gives words such as "all-reduce (sum) of 1024 float32", which may lie in `text`. */
const char *describe_call(const struct call *call, char text[CALL_TEXT_BYTES]);

#endif
