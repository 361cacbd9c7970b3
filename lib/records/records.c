#include "lib/records/records.h"

#define FIELD(name) #name, offsetof(struct rf_training_time, name)

const struct rf_usage_field rf_training_fields[] = {
    {FIELD(seconds)},    {FIELD(compute)}, {FIELD(data)},  {FIELD(collectives)}, {FIELD(samples)},
    {FIELD(validation)}, {FIELD(saving)},  {FIELD(steps)}, {FIELD(unsplit)},     {FIELD(turnover)},
};

void rf_training_time_add(struct rf_training_time *sum, const struct rf_training_time *part)
{
    struct rf_training_time added = *part;

    for (size_t i = 0; i < RF_TRAINING_FIELDS; i++)
        *rf_training_field(sum, i) =
            rf_sum(*rf_training_field(sum, i), *rf_training_field(&added, i));
}

double rf_world_end(const struct rf_world_record *world)
{
    double end = NAN;

    for (size_t i = 0; i < world->rank_count; i++)
        end = fmax(end, world->ranks[i].end);
    return end;
}
