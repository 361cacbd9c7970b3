#include "lib/search/silence.h"

#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/records/records.h"
#include "lib/search/folder.h"
#include "lib/search/outcome.h"

/* The records are written every 10 s at the least. */
#define TEARDOWN_SECONDS 30.0
#define LOOKS_PER_LIMIT 4

/* Gives a figure that changes by 1 or more as the candidate gets on. A rank's phase begins anew
 * with each batch, also in a validation, which has no steps. */
static double progress_of(const struct rf_search *search, const struct rf_attempt *attempt,
                          const char *folder, bool *others_compute)
{
    struct rf_tree saved = rf_tree_stat(rf_try_path(search, attempt, "").text);
    struct rf_tree output = rf_tree_stat(rf_candidate_path(search, attempt, RF_OUTPUT).text);
    double progress = (double)(saved.last_written + output.last_written);
    struct rf_records records = {0};

    if (folder)
        rf_records_read_launch(&records, folder);
    for (size_t i = 0; i < records.world_count; i++) {
        for (size_t j = 0; j < records.worlds[i].rank_count; j++) {
            const struct rf_rank_record *rank = &records.worlds[i].ranks[j];

            progress = rf_sum(progress, rf_sum(rank->trained.steps, rank->state.since));
            *others_compute |=
                rank->rank > 0 && rank->is_open && !(rank->quiet_until >= rank->end - 1);
        }
    }
    rf_records_clear(&records);
    return progress;
}

static bool has_reported(const struct rf_search *search, const struct rf_attempt *attempt)
{
    struct rf_outcome outcome = {0};

    rf_outcome_judge(search, attempt, &outcome);
    return outcome.ending != RF_ENDED_FAILED || outcome.fault != RF_FAULT_CRASH;
}

enum rf_standstill rf_silence_check(struct rf_silence *silence, const struct rf_search *search,
                                    const struct rf_attempt *attempt, const char *records,
                                    double now)
{
    double most =
        search->definition->silence_seconds > 0 ? search->definition->silence_seconds : INFINITY;
    bool has_result = access(rf_try_path(search, attempt, RF_RESULT).text, F_OK) == 0,
         others_compute = false;
    double limit = has_result ? fmin(most, TEARDOWN_SECONDS) : most, progress;
    struct stat log;

    if (fstat(STDOUT_FILENO, &log) == 0 && log.st_size != silence->log_size) {
        silence->log_size = log.st_size;
        silence->since = now;
    }
    if (now - fmax(silence->since, silence->last_look) < limit / LOOKS_PER_LIMIT)
        return RF_MOVES;
    silence->last_look = now;
    progress = progress_of(search, attempt, records, &others_compute);
    if (fabs(progress - silence->progress) >= 1) {
        silence->progress = progress;
        silence->since = now;
    }
    /* Rank 0 may have reported while others still work on their part of the metric. */
    if (now - silence->since < (others_compute ? most : limit))
        return RF_MOVES;
    if (has_reported(search, attempt))
        return RF_HANGS_AFTER_RESULT;
    return now - silence->since < most ? RF_MOVES : RF_HANGS;
}
