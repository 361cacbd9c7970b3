#include "lib/slurm/planning.h"

#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/node/site_file.h"
#include "lib/slurm/cluster_text.h"
#include "planner/sizing/plan_job.h"

static struct rf_cluster *find_cluster(const struct rf_site *site, bool is_named,
                                       struct rf_message *error)
{
    struct rf_cluster_text text = {0};
    struct rf_cluster *cluster = NULL;
    bool is_described = rf_site_has_shapes(site);

    if (!(is_named && is_described) && rf_cluster_ask(&text, 0, error))
        cluster = rf_cluster_of_text(&text);
    else if (!is_described)
        rf_message_set(error, "cannot ask Slurm for its nodes: %s", error->text);
    else if (!(cluster = rf_cluster_of_site(site)))
        rf_out_of_memory();
    rf_cluster_text_clear(&text);
    return cluster;
}

enum rf_planning rf_plan_on_cluster(const char *config, const struct rf_request *request,
                                    const struct rf_job_flags *job_flags,
                                    struct rf_proposal *proposal, struct rf_message *error)
{
    struct rf_job_flags own_flags = *job_flags;
    enum rf_planning result = RF_PLANNING_FAILED;
    struct rf_cluster *cluster = NULL;
    struct rf_site_file file;

    own_flags.user = getuid();
    proposal->advise_only = false;
    proposal->failure = rf_request_keeps_tasks(request) ? RF_PLAN_SKIPPED : RF_PLAN_REFUSED;
    if (rf_site_file_load(config, &file))
        cluster = find_cluster(file.site, config != NULL, error);
    else
        rf_message_set(error, "%s%s", file.error.text, config ? "" : " (for your admin to fix)");
    if (file.site && !cluster)
        result = RF_PLANNING_NO_CLUSTER;
    else if (cluster && rf_plan_job(file.site, cluster, request, &own_flags, proposal, error))
        result = RF_PLANNING_DONE;
    rf_cluster_destroy(cluster);
    rf_site_file_clear(&file);
    return result;
}
