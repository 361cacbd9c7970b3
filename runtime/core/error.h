/* The calling thread's latest error. */
#ifndef RANKFIT_ERROR_H
#define RANKFIT_ERROR_H

#include "failure.h"

struct failure *thread_failure(void);

#define set_error(status, ...) fail(thread_failure(), status, __VA_ARGS__)

#endif
