#include "plugin/spank/job_lookup.h"

#include <errno.h>
#include <slurm/spank.h>
#include <string.h>

#include "planner/ranks/encoding.h"
#include "planner/request/nodelist.h"
#include "plugin/slurm_release.h"

/* scontrol update, or a plugin after ours, may have changed the job since it was planned. */
static void compare_with_plan(struct rf_job_info *job, const slurm_job_info_t *info)
{
    struct rf_plan *plan = &job->plan;
    uint32_t nodes = plan->layout.grid.nodes, ranks = rf_request_ranks(&plan->request);
    struct rf_gpus gpus;

    job->change.text[0] = '\0';
    /* Fewer CPUs slow the ranks down, but leave them right. */
    if (info->cpus_per_task && (plan->keeps_tasks || info->cpus_per_task < plan->cpus_per_task))
        plan->cpus_per_task = info->cpus_per_task;
    if (plan->keeps_tasks || !rf_request_is_one_world(&plan->request))
        return;
    if (info->num_nodes != nodes)
        rf_message_set(&job->change, "it has %u node%s, and its %u ranks were planned on %u",
                       info->num_nodes, rf_plural(info->num_nodes), ranks, nodes);
    else if (rf_gpus_parse(info->tres_per_node, RF_GPUS_AMONG_RESOURCES, &gpus) &&
             gpus.count < ranks / nodes && !info->tres_per_job && !info->tres_per_socket)
        rf_message_set(&job->change, "it has %u GPU%s on each node, for %u ranks", gpus.count,
                       rf_plural(gpus.count), ranks / nodes);
}

/* NULL if there is none. The caller frees `*reply` either way. */
static const slurm_job_info_t *load_job(uint32_t id, uint16_t flags, job_info_msg_t **reply)
{
    if (slurm_load_job(reply, id, flags) != SLURM_SUCCESS) {
        slurm_verbose("rankfit: cannot look up job %u: %s", id, slurm_strerror(errno));
        return NULL;
    }
    /* The id of an array's last task also brings all the others. */
    for (uint32_t i = 0; i < (*reply)->record_count; i++)
        if ((*reply)->job_array[i].job_id == id)
            return &(*reply)->job_array[i];
    return NULL;
}

void rf_job_look_up(struct rf_job_info *job, uint32_t id, const char *spare_plan)
{
    job_info_msg_t *reply = NULL;
    const slurm_job_info_t *info;

    if (job->id == id)
        return;
    info = load_job(id, SHOW_ALL, &reply);
    /* Without a reply the next hook tries again. A stale id is for srun to report. */
    if (reply)
        job->id = id;
    job->has_plan = info &&
                    (rf_plan_decode(info->admin_comment, &job->plan) ||
                     rf_plan_decode(spare_plan, &job->plan)) &&
                    rf_nodelist_host(info->nodes, 0, job->first_node);
    if (job->has_plan) {
        job->start = (uint32_t)info->start_time;
        compare_with_plan(job, info);
    }
    slurm_free_job_info_msg(reply);
}

bool rf_job_look_up_size(uint32_t id, struct rf_job_size *size)
{
    job_info_msg_t *reply = NULL;
    const slurm_job_info_t *info = load_job(id, SHOW_ALL | SHOW_DETAIL, &reply);
    struct rf_gpus gpus;
    bool known = info && rf_gpus_parse(info->gres_total, RF_GPUS_AMONG_RESOURCES, &gpus);

    if (known)
        *size = (struct rf_job_size){info->num_cpus, gpus.count};
    slurm_free_job_info_msg(reply);
    return known;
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
