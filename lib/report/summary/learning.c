#include "lib/report/summary/learning.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/node/training_name.h"
#include "lib/records/job_list.h"
#include "lib/report/liveness.h"
#include "lib/report/summary/summary.h"

/* A job that has failed before a rank trained for so long shows little of its loader. */
#define EARLY_SECONDS 60.0

/* sbatch waits for the answer. Records without a summary are summed up, once, for about a second.
 */
enum {
    MOST_JOBS_LOOKED_AT = 500,
    MOST_BYTES_READ = 64 << 20
};

struct wanted {
    struct rf_message directory; /* as it would be recorded */
    const char *training;        /* NULL if it is not known */
    uint64_t budget;
};

/* A job that rankfit did not submit has only Slurm's name, which by default is its script's. */
static bool is_wanted(const struct wanted *wanted, const char *directory, const char *training,
                      const char *name)
{
    if (!rf_span_is(rf_span_of(directory), wanted->directory.text) || (training && !training[0]))
        return false;
    return !wanted->training ||
           (training ? strcmp(training, wanted->training) == 0
                     : rf_span_is(rf_span_of(name), basename(wanted->training)));
}

static bool may_be_running(const char *folder)
{
    DIR *job = rf_folder_open(folder);
    bool is_fresh = job && rf_was_heard_lately((double)rf_stamp_of(job).changed / 1e6);

    if (job)
        closedir(job);
    return is_fresh;
}

/* The summary of a running job could not be kept, and every submission would pay for it. */
static bool is_worth_summing_up(const struct wanted *wanted, const char *folder)
{
    struct rf_records facts = {0};
    const struct rf_allocation_record *latest;
    bool is_worth;

    rf_records_read_job(&facts, folder, true);
    rf_records_finish(&facts);
    latest = facts.allocation_count ? &facts.allocations[facts.allocation_count - 1] : NULL;
    is_worth = latest && is_wanted(wanted, latest->submit_dir, latest->training, latest->name) &&
               (latest->state == RF_JOB_ENDED || !may_be_running(folder));
    rf_records_clear(&facts);
    return is_worth;
}

/* Where no step was recorded, workers that never rested still show that there were too few. But
 * idle ones show nothing, as the job may not have trained at all. */
static bool can_teach(const struct rf_summary *job)
{
    double trained = job->ledger.steady.seconds / fmax(job->gpus, 1);
    uint32_t unused;

    if (!(job->suggested_workers <= RF_MAX_WORKERS))
        return false;
    if (rf_span_to_choice(rf_span_of(job->diagnosis), "failed|out_of_memory|hung", &unused))
        return trained >= EARLY_SECONDS;
    return trained > 0 || job->suggested_workers > job->planned_workers;
}

/* The caller clears the summary in any case. */
static bool find_lesson(struct wanted *wanted, const char *folder, struct rf_summary *job)
{
    return (rf_summary_read(folder, job) || (is_worth_summing_up(wanted, folder) &&
                                             rf_summary_make(folder, &wanted->budget, job))) &&
           is_wanted(wanted, job->submit_dir, job->training, job->name) && can_teach(job);
}

static struct rf_message training_of(const struct rf_summary *job)
{
    return rf_message_of("%s", job->training ? job->training : job->name ? job->name : "");
}

struct rf_learned rf_learned_workers(void)
{
    struct rf_learned learned = {.workers = RF_UNSET};
    struct rf_job_list list = rf_job_list_find("", false);
    char *current = getcwd(NULL, 0);
    struct wanted wanted = {rf_message_of("%s", current ? current : ""),
                            getenv(RF_TRAINING_VARIABLE), MOST_BYTES_READ};
    struct rf_message teacher = {""};
    bool is_decided = false;

    for (size_t i = 0; !is_decided && i < list.count && i < MOST_JOBS_LOOKED_AT; i++) {
        struct rf_summary job = {0};
        bool teaches = find_lesson(&wanted, list.jobs[i].folder, &job);

        if (teaches && learned.workers == RF_UNSET) {
            /* An older summary has only the workers. */
            learned = (struct rf_learned){(uint32_t)fmin(job.cpus_for_auto, job.suggested_workers),
                                          job.id};
            teacher = training_of(&job);
            is_decided = wanted.training != NULL;
        } else if (teaches && strcmp(training_of(&job).text, teacher.text) != 0) {
            learned = (struct rf_learned){.workers = RF_UNSET};
            is_decided = true;
        }
        rf_summary_clear(&job);
    }
    rf_job_list_clear(&list);
    free(current);
    return learned;
}

void rf_request_learn_workers(struct rf_request *request)
{
    if (request->auto_workers)
        rf_request_set_learned(request, rf_learned_workers());
}
