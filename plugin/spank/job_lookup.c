#include "plugin/spank/job_lookup.h"

#include <errno.h>
#include <slurm/spank.h>
#include <string.h>

#include "planner/ranks/encoding.h"
#include "planner/request/nodelist.h"
#include "plugin/slurm_release.h"

/* scontrol update, or a plugin after ours, may have changed the job since it was planned. */
static void compare_with_plan(struct rf_job_info *job, const slurm_job_info_t *record)
{
    struct rf_plan *plan = &job->plan;
    uint32_t nodes = plan->layout.grid.nodes, ranks = rf_request_ranks(&plan->request);
    struct rf_gpus gpus;

    job->change.text[0] = '\0';
    /* Fewer CPUs slow the ranks down, but leave them right. */
    if (record->cpus_per_task && (plan->keeps_tasks || record->cpus_per_task < plan->cpus_per_task))
        plan->cpus_per_task = record->cpus_per_task;
    if (plan->keeps_tasks || !rf_request_is_one_world(&plan->request))
        return;
    if (record->num_nodes != nodes)
        rf_message_set(&job->change, "it has %u node%s, and its %u ranks were planned on %u",
                       record->num_nodes, rf_plural(record->num_nodes), ranks, nodes);
    else if (rf_gpus_parse(record->tres_per_node, RF_GPUS_AMONG_RESOURCES, &gpus) &&
             gpus.count < ranks / nodes && !record->tres_per_job && !record->tres_per_socket)
        rf_message_set(&job->change, "it has %u GPU%s on each node, for %u ranks", gpus.count,
                       rf_plural(gpus.count), ranks / nodes);
}

void rf_job_look_up(struct rf_job_info *job, uint32_t id, const char *spare_plan)
{
    job_info_msg_t *reply = NULL;

    if (job->id == id)
        return;
    job->has_plan = false;
    /* The id stays unset, so the next hook tries again. A stale id is for srun to report. */
    if (slurm_load_job(&reply, id, SHOW_ALL) != SLURM_SUCCESS) {
        slurm_verbose("rankfit: cannot look up job %u: %s", id, slurm_strerror(errno));
        return;
    }
    job->id = id;
    /* The id of an array's last task also brings all the others. */
    for (uint32_t i = 0; i < reply->record_count; i++) {
        const slurm_job_info_t *record = &reply->job_array[i];

        if (record->job_id != id)
            continue;
        job->start = (uint32_t)record->start_time;
        job->has_plan = (rf_plan_decode(record->admin_comment, &job->plan) ||
                         rf_plan_decode(spare_plan, &job->plan)) &&
                        rf_nodelist_host(record->nodes, 0, job->first_node);
        if (job->has_plan)
            compare_with_plan(job, record);
    }
    slurm_free_job_info_msg(reply);
}

void rf_job_first_address(const struct rf_job_info *job, char address[RF_HOST_SIZE])
{
    node_info_msg_t *reply = NULL;

    memcpy(address, job->first_node, RF_HOST_SIZE);
    if (slurm_load_node_single(&reply, address, SHOW_ALL) != SLURM_SUCCESS)
        return;
    if (reply->record_count > 0 && reply->node_array[0].node_addr)
        rf_span_copy(rf_span_of(reply->node_array[0].node_addr), address, RF_HOST_SIZE);
    slurm_free_node_info_msg(reply);
}
