/* The `slurm` executor, which submits a job for each try.
 *
 * A job that ends advances the search itself, so nothing has to stay alive on the login node. In
 * case a job dies before it can, a small guard job waits for any of them to end. While none may
 * ever start, as a limit may be below their size, it looks in by the clock. */
#pragma once

#include "lib/search/outcome.h"

/* Does the work of one such job. It runs the try that `numbers` name, as candidate, rung and
 * try, and then advances the search, which it loads anew. The guard has NULL for them. */
bool rf_search_job_run(struct rf_search **search, char **numbers, struct rf_outcome *outcome,
                       struct rf_message *error);
