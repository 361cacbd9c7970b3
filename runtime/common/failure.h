/* A failure is a status together with a message that gives its cause and its fix. Code that cannot
 * see the thread's last error, such as a backend, fills in a failure that its caller passes. */
#ifndef RANKFIT_FAILURE_H
#define RANKFIT_FAILURE_H

#include "rankfit.h"

enum {
    FAILURE_TEXT_BYTES = 1024
};

struct failure {
    rankfit_status status;
    char text[FAILURE_TEXT_BYTES];
};

/* The arguments may include the failure's own text, to put words before it. */
void failure_describe(struct failure *failure, rankfit_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A macro, so that static analysis sees which status is returned. */
#define fail(failure, status, ...) (failure_describe(failure, status, __VA_ARGS__), (status))

#endif
