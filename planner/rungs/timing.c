#include "planner/rungs/timing.h"

#include <math.h>

/* The mean squared relative error that one more term must remove to be believed: that of 1%. */
#define PRICE_OF_A_TERM 1e-4
#define SHORTEST_SECONDS 1e-3
#define REFITS 8

/* The normal equations of a least-squares fit of the relative error. */
struct equations {
    double matrix[RF_TERM_COUNT][RF_TERM_COUNT];
    double right[RF_TERM_COUNT];
    double total;
};

static void factors_of(uint32_t world_size, double work, double factors[RF_TERM_COUNT])
{
    factors[RF_TERM_DIVIDED] = work / world_size;
    factors[RF_TERM_START_UP] = 1;
    factors[RF_TERM_UNDIVIDED] = work;
    factors[RF_TERM_PER_DOUBLING] = work * log2(world_size);
}

static double warm_seconds(const struct rf_observation *observation)
{
    return fmax(observation->seconds - observation->cold_seconds, SHORTEST_SECONDS);
}

static void add_observation(struct equations *equations, const struct rf_observation *observation,
                            double slowness)
{
    /* A few wide runs say as much about scaling as the many narrow ones before them. */
    double weight = observation->world_size * observation->work;
    double factors[RF_TERM_COUNT], seconds = warm_seconds(observation) / slowness;

    factors_of(observation->world_size, observation->work, factors);
    for (int i = 0; i < RF_TERM_COUNT; i++) {
        for (int j = 0; j < RF_TERM_COUNT; j++)
            equations->matrix[i][j] += weight * factors[i] * factors[j] / (seconds * seconds);
        equations->right[i] += weight * factors[i] / seconds;
    }
    equations->total += weight;
}

/* With the terms in the bit set `used` alone. False unless they are determined and positive. */
static bool solve(struct equations equations, unsigned used, double terms[RF_TERM_COUNT])
{
    double scale[RF_TERM_COUNT];

    for (int i = 0; i < RF_TERM_COUNT; i++)
        scale[i] = equations.matrix[i][i];
    for (int pivot = 0; pivot < RF_TERM_COUNT; pivot++) {
        if (!(used >> pivot & 1))
            continue;
        if (equations.matrix[pivot][pivot] <= 1e-9 * scale[pivot])
            return false;
        for (int row = 0; row < RF_TERM_COUNT; row++) {
            double factor = equations.matrix[row][pivot] / equations.matrix[pivot][pivot];

            for (int column = 0; row != pivot && column < RF_TERM_COUNT; column++)
                equations.matrix[row][column] -= factor * equations.matrix[pivot][column];
            if (row != pivot)
                equations.right[row] -= factor * equations.right[pivot];
        }
    }
    for (int i = 0; i < RF_TERM_COUNT; i++) {
        terms[i] = used >> i & 1 ? equations.right[i] / equations.matrix[i][i] : 0;
        if (terms[i] < 0)
            return false;
    }
    return true;
}

static double mean_cold_seconds(const struct rf_observation *observations, size_t count)
{
    double sum = 0, cold = 0;

    for (size_t i = 0; i < count; i++) {
        sum += observations[i].cold_seconds;
        cold += observations[i].cold_seconds > 0;
    }
    return sum / fmax(cold, 1);
}

/* Adds the runs of the first observation's candidate, and returns their number. Its slowness is
 * taken against `pooled`, with each run counting alike. */
static size_t add_candidate(struct equations *equations, const struct rf_observation *runs,
                            size_t most, const struct rf_timing *pooled)
{
    double sum = 0;
    size_t count = 0;

    for (; count < most && runs[count].candidate == runs->candidate; count++)
        sum += pooled
                   ? warm_seconds(&runs[count]) /
                         fmax(rf_timing_predict(pooled, runs[count].world_size, runs[count].work),
                              SHORTEST_SECONDS)
                   : 1;
    for (size_t i = 0; i < count; i++)
        add_observation(equations, &runs[i], sum / (double)count);
    return count;
}

static struct rf_timing fit(const struct rf_observation *observations, size_t count,
                            const struct rf_timing *pooled)
{
    struct rf_timing best = {.terms = {[RF_TERM_DIVIDED] = 1}, .measured = count > 0};
    struct equations equations = {0};
    double least = INFINITY;

    for (size_t i = 0; i < count;)
        i += add_candidate(&equations, observations + i, count - i, pooled);
    for (unsigned used = 1; count && used < 1U << RF_TERM_COUNT; used++) {
        struct rf_timing tried = {.measured = true};
        double error = equations.total;

        if (!solve(equations, used, tried.terms))
            continue;
        for (int i = 0; i < RF_TERM_COUNT; i++)
            error -= tried.terms[i] * equations.right[i];
        error = error / equations.total + PRICE_OF_A_TERM * __builtin_popcount(used);
        /* The terms are in the order of hope, so a tie goes to the earlier set. */
        if (error < least - 1e-9) {
            least = error;
            best = tried;
        }
    }
    return best;
}

struct rf_timing rf_timing_fit(const struct rf_observation *observations, size_t count)
{
    struct rf_timing timing = fit(observations, count, NULL);

    /* A slow candidate in a wide world would otherwise pass for poor scaling. */
    for (int round = 0; round < REFITS; round++)
        timing = fit(observations, count, &timing);
    timing.cold = mean_cold_seconds(observations, count);
    return timing;
}

double rf_timing_predict(const struct rf_timing *timing, uint32_t world_size, double work)
{
    double factors[RF_TERM_COUNT], seconds = 0;

    factors_of(world_size, work, factors);
    for (int i = 0; i < RF_TERM_COUNT; i++)
        seconds += timing->terms[i] * factors[i];
    return seconds;
}
