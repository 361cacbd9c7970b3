/* This file weighs each labelled token so that the weights of a step add up to 1, however the step
 * is divided among ranks and microsteps. That takes one all-reduce, of each rank's total. */
#include <math.h>

#include "error.h"
#include "one_value.h"
#include "packing.h"

static rankfit_status check_microsteps(const struct rankfit_forward *microsteps, size_t count,
                                       rankfit_weighting weighting, bool writes)
{
    if ((unsigned)weighting > RANKFIT_WEIGH_SQUARE)
        return set_error(RANKFIT_ERROR_ARGUMENT, "%d is not a rankfit_weighting", (int)weighting);
    if (count && !microsteps)
        return set_error(RANKFIT_ERROR_ARGUMENT, "the microsteps are NULL");
    for (size_t i = 0; i < count; i++) {
        const struct rankfit_forward *step = &microsteps[i];

        if (!step->boundaries || (step->length && (!step->labels || (writes && !step->weights))))
            return set_error(RANKFIT_ERROR_ARGUMENT,
                             "the labels, boundaries or weights of microstep %zu are NULL", i);
        if (check_boundaries("microstep", i, step->boundaries, step->boundary_count, step->length))
            return RANKFIT_ERROR_ARGUMENT;
    }
    return RANKFIT_OK;
}

static bool is_labelled(const struct rankfit_forward *microstep, size_t token)
{
    return microstep->labels[token] != RANKFIT_IGNORED_LABEL &&
           !(microstep->padding && microstep->padding[token]);
}

static double count_labelled(const struct rankfit_forward *microstep, size_t sequence)
{
    size_t count = 0;

    for (int32_t i = microstep->boundaries[sequence]; i < microstep->boundaries[sequence + 1]; i++)
        count += is_labelled(microstep, i);
    return (double)count;
}

/* Whole numbers where it can, so that the order of a sum over ranks does not matter. */
static double sequence_weight(double labelled, rankfit_weighting weighting)
{
    if (weighting == RANKFIT_WEIGH_SAMPLE)
        return labelled > 0;
    return weighting == RANKFIT_WEIGH_SQUARE ? sqrt(labelled) : labelled;
}

static double add_up(const struct rankfit_forward *microsteps, size_t count,
                     rankfit_weighting weighting)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        for (size_t sequence = 0; sequence + 1 < microsteps[i].boundary_count; sequence++)
            sum += sequence_weight(count_labelled(&microsteps[i], sequence), weighting);
    return sum;
}

static void fill(const struct rankfit_forward *microstep, rankfit_weighting weighting, double total)
{
    size_t token = 0;

    for (size_t sequence = 0; sequence + 1 < microstep->boundary_count; sequence++) {
        double labelled = count_labelled(microstep, sequence);
        double each =
            labelled > 0 && total > 0 ? sequence_weight(labelled, weighting) / labelled / total : 0;

        for (; token < (size_t)microstep->boundaries[sequence + 1]; token++)
            microstep->weights[token] = is_labelled(microstep, token) ? (float)each : 0;
    }
    for (; token < microstep->length; token++)
        microstep->weights[token] = 0;
}

rankfit_status rankfit_weight_sum(const struct rankfit_forward *microsteps, size_t count,
                                  rankfit_weighting weighting, double *sum)
{
    rankfit_status status = check_microsteps(microsteps, count, weighting, false);

    if (!sum)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_weight_sum: `sum` is NULL");
    if (!status)
        *sum = add_up(microsteps, count, weighting);
    return status;
}

rankfit_status rankfit_fill_weights(const struct rankfit_forward *microsteps, size_t count,
                                    rankfit_weighting weighting, double total)
{
    rankfit_status status = check_microsteps(microsteps, count, weighting, true);

    if (!(total >= 0 && isfinite(total)))
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "the total weight is %g; give the sum of rankfit_weight_sum() over the "
                         "ranks",
                         total);
    for (size_t i = 0; !status && i < count; i++)
        fill(&microsteps[i], weighting, total);
    return status;
}

rankfit_status rankfit_loss_weights(rankfit_group *group, const struct rankfit_forward *microsteps,
                                    size_t count, rankfit_weighting weighting,
                                    rankfit_stream stream)
{
    rankfit_status status = check_microsteps(microsteps, count, weighting, true);
    double total = status ? 0 : add_up(microsteps, count, weighting);

    if (!status)
        status = all_reduce_one(group, &total, RANKFIT_FLOAT64, RANKFIT_SUM, stream);
    for (size_t i = 0; !status && i < count; i++)
        fill(&microsteps[i], weighting, total);
    return status;
}
