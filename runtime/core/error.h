/* Each thread has one last error, which rankfit_last_error() shows. A function that fails sets it
 * with set_error() and returns the status. Its callers may put their own words before the text. */
#ifndef RANKFIT_ERROR_H
#define RANKFIT_ERROR_H

#include "failure.h"

struct failure *thread_failure(void);

#define set_error(status, ...) fail(thread_failure(), status, __VA_ARGS__)

#endif
