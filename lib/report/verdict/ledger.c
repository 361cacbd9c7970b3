#include "lib/report/verdict/ledger.h"

#include "lib/report/figures.h"
#include "lib/report/verdict/gpu_use.h"
#include "lib/report/verdict/worlds.h"

const struct rf_ledger_part_name rf_ledger_parts[RF_LEDGER_PARTS] = {
    {"compute", "compute", false},
    {"data", "waiting for data", false},
    {"collectives", "collectives", false},
    {"validation", "validation", true},
    {"saving", "saving", true},
    {"startup", "start-up and resizing", true},
    {"idle", "idle", true},
    {"not_measured", RF_NOT_MEASURED, false},
};

struct rf_ledger rf_ledger_empty(void)
{
    return (struct rf_ledger){0, {NAN, NAN, NAN, NAN, NAN, NAN, NAN}, RF_NO_TRAINING};
}

void rf_ledger_add(struct rf_ledger *sum, const struct rf_ledger *part)
{
    sum->total += part->total;
    for (int i = 0; i < RF_PART_NOT_MEASURED; i++)
        sum->parts[i] = rf_sum(sum->parts[i], part->parts[i]);
    rf_training_time_add(&sum->steady, &part->steady);
}

static double measured(const struct rf_ledger *ledger)
{
    double sum = 0;

    for (int i = 0; i < RF_PART_NOT_MEASURED; i++)
        sum = rf_sum(sum, ledger->parts[i]);
    return sum;
}

double rf_split_seconds(const struct rf_training_time *time)
{
    double split = time->seconds - fmax(time->unsplit, 0);

    return split > 0 ? split : NAN;
}

double rf_duty_of(const struct rf_training_time *time)
{
    return time->compute / rf_split_seconds(time);
}

struct rf_ledger rf_ledger_of_steady_state(const struct rf_training_time *time)
{
    struct rf_ledger ledger = rf_ledger_empty();

    ledger.total = fmax(time->seconds, 0);
    ledger.parts[RF_PART_COMPUTE] = time->compute;
    ledger.parts[RF_PART_DATA] = time->data;
    ledger.parts[RF_PART_COLLECTIVES] = time->collectives;
    ledger.steady = *time;
    return ledger;
}

struct rf_ledger rf_ledger_of_training(const struct rf_training_time *time)
{
    struct rf_ledger ledger = rf_ledger_of_steady_state(time);

    ledger.parts[RF_PART_VALIDATION] = time->validation;
    ledger.parts[RF_PART_SAVING] = time->saving;
    ledger.total = rf_sum(ledger.total, rf_sum(time->validation, time->saving));
    return ledger;
}

struct rf_ledger rf_ledger_of_rank(const struct rf_rank_record *rank)
{
    struct rf_ledger ledger = rf_ledger_of_training(&rank->trained);

    ledger.parts[RF_PART_STARTUP] = rank->startup;
    ledger.total =
        fmax(rank->end - rank->start - fmax(rank->paused, 0), rf_sum(ledger.total, rank->startup));
    rf_ledger_multiply(&ledger, 1 / (1 + rank->neighbours));
    return ledger;
}

struct rf_ledger rf_ledger_of_world(const struct rf_world_record *world)
{
    struct rf_ledger sum = rf_ledger_empty();

    for (size_t i = 0; i < world->rank_count; i++) {
        struct rf_ledger part = rf_ledger_of_rank(&world->ranks[i]);

        rf_ledger_add(&sum, &part);
    }
    return sum;
}

void rf_ledger_multiply(struct rf_ledger *ledger, double factor)
{
    struct rf_training_time *steady = &ledger->steady;

    ledger->total *= factor;
    for (int i = 0; i < RF_PART_NOT_MEASURED; i++)
        ledger->parts[i] *= factor;
    steady->seconds *= factor;
    steady->compute *= factor;
    steady->data *= factor;
    steady->collectives *= factor;
    steady->unsplit *= factor;
}

struct rf_ledger rf_ledger_of_job(const struct rf_records *records)
{
    struct rf_gpu_use use = rf_gpu_use_of(records);
    struct rf_ledger sum = rf_ledger_empty();
    double allocated = NAN, unseen = 0;

    for (size_t i = 0; i < records->world_count; i++) {
        const struct rf_world_record *world = &records->worlds[i];
        struct rf_ledger part = rf_ledger_of_world(world);

        rf_ledger_add(&sum, &part);
        unseen += rf_missing_ranks(world) *
                  fmax(rf_world_end(world) - world->start - fmax(world->ranks[0].paused, 0), 0);
    }
    if (use.in_doubt > 0)
        unseen += sum.total * use.in_doubt / use.ranks;
    rf_ledger_multiply(&sum, use.gpus_per_rank);
    for (size_t i = 0; i < records->allocation_count; i++)
        allocated = rf_sum(allocated, records->allocations[i].gpus *
                                          rf_allocation_seconds(&records->allocations[i]));
    if (!isnan(allocated) && records->world_count && !records->ranks_are_guessed)
        sum.parts[RF_PART_IDLE] = fmax(allocated - sum.total - unseen, 0);
    else if (rf_unused_gpus(&use) > 0)
        sum.parts[RF_PART_IDLE] = allocated * rf_unused_gpus(&use) / use.held;
    /* A side step that records nothing adds no GPU time. But trainings can share a GPU, or run
     * without one. */
    sum.total =
        allocated > 0 && measured(&sum) <= allocated ? allocated : fmax(sum.total, allocated);
    return sum;
}

json_object *rf_ledger_json(const struct rf_ledger *ledger)
{
    json_object *object = json_object_new_object();

    rf_json_add_measure(object, "total", ledger->total);
    for (int i = 0; i < RF_PART_NOT_MEASURED; i++)
        rf_json_add_measure(object, rf_ledger_parts[i].key, ledger->parts[i]);
    rf_json_add_measure(object, rf_ledger_parts[RF_PART_NOT_MEASURED].key,
                        fmax(ledger->total - measured(ledger), 0));
    return object;
}

void rf_ledger_describe(const struct rf_ledger *ledger, json_object *object)
{
    rf_json_add_measure(object, "duty", rf_duty_of(&ledger->steady));
    json_object_object_add(object, "ledger", rf_ledger_json(ledger));
}
