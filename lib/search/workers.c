#include "lib/search/workers.h"

#include <stdlib.h>

void rf_search_take_workers_of_job(struct rf_search *search, const struct rf_plan *plan)
{
    struct rf_message unused;
    struct rf_request job;

    rf_request_init(&job);
    if (plan)
        job = plan->request;
    else
        rf_request_inherit(&job, getenv(RF_REQUEST_VARIABLE), &unused);
    if (job.is_search || search->workers == RF_UNSET)
        search->workers = job.training.workers;
    if (job.is_search || search->origin == RF_ORIGIN_DEFAULT)
        search->origin = job.training.origin;
    if (job.training.loader_mode != RF_UNSET)
        search->loader_mode = job.training.loader_mode;
}
