#include "lib/report/ledger.h"

#include "lib/report/figures.h"

const struct rf_ledger_part_name rf_ledger_parts[RF_LEDGER_PARTS] = {
    {"compute", "compute", false},
    {"data", "waiting for data", false},
    {"collectives", "collectives", false},
    {"startup", "start-up and resizing", true},
    {"idle", "idle", true},
    {"not_measured", RF_NOT_MEASURED, false},
};

struct rf_ledger rf_ledger_empty(void)
{
    return (struct rf_ledger){0, {NAN, NAN, NAN, NAN, NAN}, RF_NO_TRAINING};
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

struct rf_ledger rf_ledger_of_training(const struct rf_training_time *time)
{
    return (struct rf_ledger){
        fmax(time->seconds, 0), {time->compute, time->data, time->collectives, NAN, NAN}, *time};
}

struct rf_ledger rf_ledger_of_rank(const struct rf_rank_record *rank)
{
    struct rf_ledger ledger = rf_ledger_of_training(&rank->trained);

    ledger.parts[RF_PART_STARTUP] = rank->startup;
    ledger.total = fmax(rank->end - rank->start, rf_sum(ledger.total, rank->startup));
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

/* A rank that left no record may have held its GPU all the while. */
static double time_of_missing_ranks(const struct rf_world_record *world)
{
    uint32_t size = world->ranks[0].world_size;

    if (size > RF_MAX_RANKS || size <= world->rank_count)
        return 0;
    return (double)(size - world->rank_count) * (rf_world_end(world) - world->start);
}

struct rf_ledger rf_ledger_of_job(const struct rf_records *records)
{
    struct rf_ledger sum = rf_ledger_empty();
    double allocated = NAN, missing = 0;

    for (size_t i = 0; i < records->world_count; i++) {
        struct rf_ledger part = rf_ledger_of_world(&records->worlds[i]);

        rf_ledger_add(&sum, &part);
        missing += time_of_missing_ranks(&records->worlds[i]);
    }
    for (size_t i = 0; i < records->allocation_count; i++) {
        const struct rf_allocation_record *allocation = &records->allocations[i];

        allocated = rf_sum(allocated, allocation->gpus * (allocation->end - allocation->start));
    }
    if (!isnan(allocated) && records->world_count && !records->ranks_are_guessed)
        sum.parts[RF_PART_IDLE] = fmax(allocated - sum.total - missing, 0);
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
    rf_json_add_measure(object, "duty", ledger->steady.compute / ledger->steady.seconds);
    json_object_object_add(object, "ledger", rf_ledger_json(ledger));
}
