/* The diagnoses of a job that did not get to its end: it failed, ran out of memory, or hangs.
 * failure.c and hang.c find out which, and this file says it. */
#include <signal.h>
#include <string.h>

#include "lib/report/verdict/diagnosis.h"

/* How much a job that was killed would have needed is not known. */
#define MEMORY_HEADROOM 1.5

static struct rf_message name_of(const struct rf_world_record *world,
                                 const struct rf_rank_record *rank)
{
    struct rf_message name;
    struct rf_text text = rf_text_in(name.text, sizeof(name.text));

    if (rank->rank == RF_UNSET)
        rf_text_add(&text, "A rank");
    else
        rf_text_add(&text, "Rank %u", rank->rank);
    if (strcmp(world->series, "world 0") != 0)
        rf_text_add(&text, " of %.60s", world->series);
    if (rank->node[0])
        rf_text_add(&text, " on %.64s", rank->node);
    return name;
}

struct rf_message rf_ending_text(const struct rf_process_end *ending)
{
    if (!ending->signal)
        return rf_message_of("exited with status %u", ending->status);
    return rf_message_of("was killed by signal %u (%s)", ending->signal,
                         ending->signal < NSIG ? strsignal((int)ending->signal) : "unknown");
}

static struct rf_message failure_text(const struct rf_failure *failure)
{
    const struct rf_exception *exception = &failure->rank->exception;
    struct rf_message sentence;
    struct rf_text text = rf_text_in(sentence.text, sizeof(sentence.text));

    if (failure->is_of_task && exception->name[0])
        rf_text_add(&text, "A program ");
    else if (!failure->is_of_task)
        rf_text_add(&text, "%s ", name_of(failure->world, failure->rank).text);
    else if (failure->world->is_script)
        rf_text_add(&text, "%s ", failure->is_in_slurm ? "The batch script" : "The command");
    else
        rf_text_add(&text, "A task%s%.64s ", failure->rank->node[0] ? " on " : "",
                    failure->rank->node);
    if (exception->name[0])
        rf_text_add(&text, "raised %s%s%s%s", exception->name, exception->where[0] ? " at " : "",
                    exception->where, failure->ending ? " and " : "");
    if (failure->ending)
        rf_text_add(&text, "%s", rf_ending_text(failure->ending).text);
    else if (!exception->name[0])
        rf_text_add(&text, "did not reach its end");
    rf_text_add(&text, ".");
    return sentence;
}

static struct rf_cost cost_of_failure(const struct rf_facts *facts, bool for_memory)
{
    const struct rf_failure *failure = &facts->metrics.failure;

    if (!failure->world || (failure->lack != RF_LACKS_NOTHING) != for_memory)
        return (struct rf_cost){0};
    return (struct rf_cost){fmax(failure->lost_seconds, facts->metrics.hang.lost_seconds) *
                                facts->job.gpus.gpus_per_rank,
                            true, isnan(failure->lost_seconds) && !facts->metrics.hang.world};
}

/* As in "for 9 min, in a collective, at train.py:42". */
static struct rf_message standstill_text(const struct rf_hang *hang)
{
    static const char *const phases[] = {[RF_PHASE_STARTUP] = "in its start-up",
                                         [RF_PHASE_DATA] = "waiting for data",
                                         [RF_PHASE_COMPUTE] = "outside its loader",
                                         [RF_PHASE_COLLECTIVES] = "in a collective",
                                         [RF_PHASE_VALIDATION] = "in validation",
                                         [RF_PHASE_SAVING] = "saving",
                                         [RF_PHASE_SILENT] = "with all of its Python stopped"};
    const struct rf_rank_state *state = &hang->rank->state;

    return rf_message_of("for %s, %s%s%s", rf_figure_seconds(hang->seconds).text, phases[state->in],
                         state->where[0] ? ", at " : "", state->where);
}

static void tell_of_time(const struct rf_facts *facts, json_object *report)
{
    const struct rf_failure *failure = &facts->metrics.failure;
    const struct rf_hang *hang = &facts->metrics.hang;
    const struct rf_rank_record *rank = failure->rank;

    if (rank->trained.steps > 0)
        RF_EVIDENCE(report, "That was after %s steps, in %s of training%s.",
                    RF_NUMBER(rank->trained.steps), rf_figure_seconds(rank->trained.seconds).text,
                    rf_ledger_of_world(failure->world).parts[RF_PART_SAVING] == 0
                        ? ", of which no checkpoint was seen"
                        : "");
    else if (!isnan(rank->startup) && !(rank->trained.seconds > 0))
        RF_EVIDENCE(report, "That was before its first step.");
    if (hang->world == failure->world)
        RF_EVIDENCE(report, "%s had stood still %s.", name_of(hang->world, hang->rank).text,
                    standstill_text(hang).text);
}

/* NCCL's watchdog raises nothing in the program, but aborts it. */
static bool has_timed_out(const struct rf_facts *facts)
{
    const struct rf_failure *failure = &facts->metrics.failure;

    return failure->rank->exception.cause == RF_CAUSE_COLLECTIVE_TIMEOUT ||
           (facts->metrics.hang.world == failure->world && failure->world->rank_count > 1 &&
            failure->ending && rf_ending_is_by(failure->ending, SIGABRT));
}

static struct rf_cost cost_of_other_failure(const struct rf_facts *facts)
{
    return cost_of_failure(facts, false);
}

static void explain_failure(const struct rf_facts *facts, json_object *report)
{
    const struct rf_failure *failure = &facts->metrics.failure;

    RF_FINDING(report, "%s", failure_text(failure).text);
    tell_of_time(facts, report);
    if (has_timed_out(facts))
        RF_ADVICE(report, "It waited in a collective until its timeout. Every rank must make the "
                          "same calls; if one has long work of its own, raise the timeout.");
    else if (failure->rank->exception.cause == RF_CAUSE_PEER)
        RF_ADVICE(report, "It lost touch with another rank, which left no record of why. Look for "
                          "the first error in the job's output.");
    else if (failure->ending && failure->ending->signal == SIGKILL &&
             !failure->rank->exception.name[0])
        RF_ADVICE(report, "%s%s",
                  isnan(failure->rank->oom_kills)
                      ? "The kernel does that when memory runs out. No cgroup tells whether it "
                        "did here; dmesg on the node does."
                      : "The kernel has killed nothing for memory, so a program sent that signal.",
                  failure->is_in_slurm && !failure->world->is_script
                      ? " Slurm sends it when a step's srun is ended, as by timeout or kill."
                      : "");
    else if (failure->world->rank_count > 1)
        RF_ADVICE(report,
                  "Its error is in the job's output, before those of any ranks that it took down.");
}

const struct rf_diagnosis rf_failed = {
    .key = "failed",
    .title = "Failed",
    .advice = "Its error is in the job's output.",
    .cost = cost_of_other_failure,
    .explain = explain_failure,
};

static struct rf_cost cost_of_memory(const struct rf_facts *facts)
{
    return cost_of_failure(facts, true);
}

static void explain_kills(const struct rf_failure *failure, json_object *report)
{
    const struct rf_rank_record *rank = failure->rank;
    const struct rf_node_record *node = failure->node;

    RF_FINDING(report, "The kernel killed %.0f process%s for memory%s%s.", rank->oom_kills,
               rank->oom_kills == 1 ? "" : "es", rank->oom_limit > 0 ? ", at a limit of " : "",
               rank->oom_limit > 0 ? rf_figure_bytes(rank->oom_limit).text : "");
    if (node && rank->oom_limit < node->memory_limit)
        RF_ADVICE(report, "That limit was the step's own, and the job had %s. Raise srun's --mem.",
                  rf_figure_bytes(node->memory_limit).text);
    if (failure->is_in_slurm && rank->oom_limit > 0)
        rf_json_append_text(
            report, "suggested_options", "--mem=%.0fM",
            ceil(fmax(rank->oom_limit * MEMORY_HEADROOM, node ? node->memory_limit : 0) / 0x1p20));
}

static void explain_memory(const struct rf_facts *facts, json_object *report)
{
    const struct rf_failure *failure = &facts->metrics.failure;

    RF_EVIDENCE(report, "%s", failure_text(failure).text);
    tell_of_time(facts, report);
    if (failure->lack == RF_LACKS_MEMORY) {
        explain_kills(failure, report);
    } else if (failure->lack == RF_LACKS_GPU_MEMORY) {
        RF_FINDING(report, "A GPU's memory ran out.");
        RF_ADVICE(report, "--mem will not help. Take a smaller batch with gradient accumulation, "
                          "checkpoint the activations, or shard the model, as FSDP does.");
    } else {
        RF_FINDING(report,
                   "The shared memory in /dev/shm ran out, where workers put their batches.");
        RF_ADVICE(report, "Lower the loader's workers, prefetch_factor or batch size, or give the "
                          "job or its container a larger /dev/shm.");
        if (failure->node && failure->node->shm_size > 0)
            RF_EVIDENCE(report, "/dev/shm holds %s.",
                        rf_figure_bytes(failure->node->shm_size).text);
    }
}

const struct rf_diagnosis rf_memory_ran_out = {
    .key = "out_of_memory",
    .title = "Out of memory",
    .advice = "Ask for more memory, or start fewer workers, as each takes some.",
    .cost = cost_of_memory,
    .explain = explain_memory,
};

static struct rf_cost cost_of_hang(const struct rf_facts *facts)
{
    const struct rf_hang *hang = &facts->metrics.hang;

    return (struct rf_cost){hang->lost_seconds * facts->job.gpus.gpus_per_rank, hang->world != NULL,
                            false};
}

static void explain_hang(const struct rf_facts *facts, json_object *report)
{
    const struct rf_hang *hang = &facts->metrics.hang;
    const struct rf_rank_state *state = &hang->rank->state;
    size_t gone = hang->world->rank_count - hang->rank_count;

    RF_FINDING(report, "%s has stood still %s.", name_of(hang->world, hang->rank).text,
               standstill_text(hang).text);
    if (state->longest_step > 0)
        RF_EVIDENCE(report, "Its longest step before took %s.",
                    rf_figure_seconds(state->longest_step).text);
    if (hang->in_collectives)
        RF_EVIDENCE(report, "Ranks that wait in a collective: %zu of %zu.", hang->in_collectives,
                    hang->world->rank_count);
    if (gone)
        RF_EVIDENCE(report, "Ranks that had ended before: %zu.", gone);
    if (state->in == RF_PHASE_SILENT)
        RF_ADVICE(report, "A call into native code may be waiting while it holds the GIL, as "
                          "Gloo's can when a training ends. py-spy dump --native shows which.");
    else if (state->in == RF_PHASE_DATA)
        RF_ADVICE(report, "Its loader does nothing. Look for a lock that a worker inherited, or "
                          "storage that does not answer; py-spy dump shows where a worker is.");
    else if (state->in == RF_PHASE_STARTUP && hang->rank->world_size > 1 &&
             hang->rank->world_size != RF_UNSET)
        RF_ADVICE(report,
                  "If the ranks wait to meet there, check that all have the same MASTER_ADDR and "
                  "MASTER_PORT, each its own RANK, and that WORLD_SIZE of them start.");
    else if (hang->in_collectives || hang->in_steps > 1)
        RF_ADVICE(report, "Every rank must make the same collectives in the same order, and so "
                          "have as many batches. py-spy dump shows where each rank is.");
}

const struct rf_diagnosis rf_hung = {
    .key = "hung",
    .title = "No progress", /* A program may also be meant to wait. */
    .advice = "Nothing of it is at work. If it is not meant to wait there, py-spy dump shows what "
              "it waits for.",
    .cost = cost_of_hang,
    .explain = explain_hang,
};
