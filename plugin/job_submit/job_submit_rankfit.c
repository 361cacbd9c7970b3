/* The job_submit plugin. For a job with --dp- options it reads the submission, has the planner size
 * it, and then resizes or refuses it, or answers srun's question (see protocol.h). It runs inside
 * slurmctld, under its locks, and from Slurm 23.02 in several threads at once. */
#include <errno.h>
#include <string.h>

#include "lib/node/site_file.h"
#include "planner/ranks/encoding.h"
#include "planner/request/plugin_order.h"
#include "planner/sizing/describe.h"
#include "planner/sizing/plan_job.h"
#include "plugin/job_submit/advice_log.h"
#include "plugin/job_submit/cluster_copy.h"
#include "plugin/job_submit/job_request.h"
#include "plugin/job_submit/job_submit_rankfit.h"
#include "plugin/job_submit/resize.h"
#include "plugin/job_submit/submission.h"

const char plugin_name[] = "rankfit: sizes data-parallel jobs";
const char plugin_type[] = "job_submit/rankfit";
const uint32_t plugin_version = SLURM_VERSION_NUMBER;

/* Whoever holds the copy of the cluster may use it. */
static struct rf_site_file site_file;

/* The file is read by the first job that needs it, so a broken one never stops slurmctld. */
int init(void)
{
    rf_site_file_locate(&site_file);
    rf_cluster_copy_start();
    return SLURM_SUCCESS;
}

void fini(void)
{
    rf_cluster_copy_stop();
    rf_site_file_clear(&site_file);
}

/* While a change is being loaded, `*should_retry` is set in place of a plan. A client that would
 * not submit again gets the plan that it would have had a moment earlier, if there is one. */
static bool plan(const struct rf_submission *submission, struct rf_proposal *proposal,
                 bool *should_retry, struct rf_message *error)
{
    struct rf_cluster_copy copy = rf_cluster_copy_hold();
    const struct rf_site *site = rf_site_file_current(&site_file);
    bool planned = false;

    if (!site) {
        rf_message_set(error, "%s (for your admin to fix; jobs without --dp- options still run)",
                       site_file.error.text);
    } else if (copy.cluster) {
        planned = rf_plan_job(site, copy.cluster, &submission->request, &submission->job_flags,
                              proposal, error);
    } else {
        /* Which partition it is for is not known either, and advice must turn no job away. */
        proposal->advise_only = rf_site_advises_somewhere(site);
        rf_message_set(error, "the controller has not read its nodes yet; try again in a moment");
    }
    *should_retry = site && copy.newer_is_due && !(copy.cluster && proposal->advise_only) &&
                    (!planned || submission->can_retry);
    rf_cluster_copy_release();
    return planned && !*should_retry;
}

/* A plugin before ours has judged the job as it was submitted, so a larger one would pass the
 * site's rules unseen. */
static bool site_judges_plan(const struct rf_submission *submission, const struct rf_plan *plan,
                             struct rf_message *error)
{
    uint32_t place = &slurm_conf ? rf_place_among_plugins(slurm_conf.job_submit_plugins) : 0;
    struct rf_job_flags_size size = rf_submission_size_without(submission, plan);
    bool grows = plan->keeps_tasks
                     ? plan->cpus_before != 0
                     : plan->cpus.total > size.cpus || rf_plan_gpus(plan) > size.gpus ||
                           plan->layout.grid.nodes > size.nodes;

    return place == 0 || place == RF_UNSET || !grows ||
           RF_FAIL(
               error,
               "this job would grow to %u CPU%s and %u GPU%s after the site's rules have judged "
               "it; ask your admin to put rankfit first in JobSubmitPlugins=%.100s, and until then "
               "use the plain flags that `rankfit plan` shows",
               plan->cpus.total, rf_plural(plan->cpus.total), rf_plan_gpus(plan),
               rf_plural(rf_plan_gpus(plan)), slurm_conf.job_submit_plugins);
}

/* `proposal` is NULL if the job will not be resized. */
static void write_answer(const struct rf_job_flags *job_flags, const struct rf_proposal *proposal,
                         bool should_retry, struct rf_text *reply)
{
    struct rf_answer answer = {.should_retry = should_retry};
    struct rf_text gpus = rf_text_in(answer.gpus_per_node, sizeof(answer.gpus_per_node));

    if (proposal) {
        memcpy(answer.partitions, proposal->partitions, sizeof(answer.partitions));
        rf_describe_gpus(proposal, &gpus);
        answer.cpus_per_task = job_flags->cpus_per_task;
        answer.cpus_per_gpu = job_flags->cpus_per_gpu;
        answer.origin = proposal->plan.request.training.origin;
    }
    rf_text_add(reply, "\n");
    rf_encode(&rf_answer_format, &answer, reply);
    rf_text_add(reply, " ");
    if (proposal)
        rf_plan_encode(&proposal->plan, reply);
}

static int submit_request(job_desc_msg_t *job, char **message)
{
    struct rf_text reply =
        RF_TEXT(RF_ENCODED_PLAN_SIZE + (RF_MAX_NOTES + 8) * sizeof(struct rf_message));
    struct rf_submission submission;
    struct rf_proposal proposal;
    struct rf_message error;
    bool planned, enforced, should_retry = false;

    proposal.advise_only = false;
    planned = rf_submission_read(job, &submission, &proposal.failure, &error) &&
              plan(&submission, &proposal, &should_retry, &error);
    enforced = !proposal.advise_only;
    planned = planned && (!enforced || site_judges_plan(&submission, &proposal.plan, &error));
    if (should_retry)
        rf_text_add(&reply, "rankfit: the cluster has just changed, and is being read again");
    else if (!planned)
        rf_text_add(&reply, "rankfit: %s%s",
                    !enforced                             ? "advice, not applied: "
                    : proposal.failure == RF_PLAN_SKIPPED ? "the job goes in as it is: "
                                                          : "",
                    error.text);
    else if (!submission.is_answered)
        rf_describe_proposal(&proposal, &submission.job_flags, &reply);
    if (!enforced && !should_retry)
        rf_advice_log(job, &submission, &proposal, planned ? NULL : error.text);

    if (submission.is_question)
        write_answer(&submission.job_flags, planned && enforced ? &proposal : NULL, should_retry,
                     &reply);
    else if (planned && enforced)
        rf_resize_job(job, &submission.job_flags, &proposal);
    if (message && reply.length)
        rf_append_to_field(message, "\n", reply.data);
    /* sbatch, srun and salloc all submit again after this error. */
    if (should_retry && !submission.is_question)
        return EAGAIN;
    return submission.is_question || (!planned && enforced && proposal.failure != RF_PLAN_SKIPPED)
               ? EINVAL
               : SLURM_SUCCESS;
}

int job_submit(job_desc_msg_t *job, uint32_t user, char **message)
{
    (void)user;
    return job && rf_job_has_request(job) ? submit_request(job, message) : SLURM_SUCCESS;
}

/* A job that is resized later keeps its plan, and srun compares the two. */
int job_modify(job_desc_msg_t *changes, void *job, uint32_t user RF_JOB_MODIFY_MESSAGE)
{
    (void)changes, (void)job, (void)user;
    return SLURM_SUCCESS;
}
