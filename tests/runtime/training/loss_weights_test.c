#include <math.h>
#include <rankfit.h>

#include "tests/planner/support/suite.h"

enum {
    MOST_SEQUENCES = 24,
    MOST_LENGTH = 20,
    MOST_TOKENS = MOST_SEQUENCES * MOST_LENGTH
};

/* One step's sequences end to end, which a test cuts into microsteps. */
struct step {
    size_t sequences;
    int32_t starts[MOST_SEQUENCES + 1];
    int64_t labels[MOST_TOKENS];
    float weights[MOST_TOKENS];
    struct rankfit_forward microsteps[MOST_SEQUENCES];
    int32_t boundaries[MOST_SEQUENCES][MOST_SEQUENCES + 1];
    size_t microstep_count;
};

static void cut_at_random(struct step *step, uint64_t *seed)
{
    step->microstep_count = 0;
    for (size_t first = 0, count; first < step->sequences; first += count) {
        int32_t *boundaries = step->boundaries[step->microstep_count], start = step->starts[first];

        count = random_between(seed, 1, step->sequences - first);
        for (size_t i = 0; i <= count; i++)
            boundaries[i] = step->starts[first + i] - start;
        step->microsteps[step->microstep_count++] = (struct rankfit_forward){
            .length = boundaries[count],
            .labels = step->labels + start,
            .weights = step->weights + start,
            .boundaries = boundaries,
            .boundary_count = count + 1,
        };
    }
}

/* As if on two ranks, of which the first has `own` microsteps. */
static void weigh(struct step *step, size_t own, rankfit_weighting weighting)
{
    const struct rankfit_forward *others = step->microsteps + own;
    size_t rest = step->microstep_count - own;
    double sums[2];

    EXPECT(!rankfit_weight_sum(step->microsteps, own, weighting, &sums[0]) &&
               !rankfit_weight_sum(others, rest, weighting, &sums[1]) &&
               !rankfit_fill_weights(step->microsteps, own, weighting, sums[0] + sums[1]) &&
               !rankfit_fill_weights(others, rest, weighting, sums[0] + sums[1]),
           "%s", rankfit_last_error());
}

START_TEST(loss_sums_of_4_over_2_tokens_and_48_over_6_give_6_and_a_half)
{
    static struct step step = {.sequences = 2, .starts = {0, 2, 8}};
    const double by_weighting[] = {6.5, 5, (2 * sqrt(2) + 8 * sqrt(6)) / (sqrt(2) + sqrt(6))};
    uint64_t seed = _i;
    double loss = 0;

    cut_at_random(&step, &seed);
    weigh(&step, random_between(&seed, 0, step.microstep_count), _i % 3);
    for (int i = 0; i < 8; i++)
        loss += step.weights[i] * (i < 2 ? 2.0 : 8.0);
    ck_assert_double_eq_tol(loss, by_weighting[_i % 3], 1e-6);
}
END_TEST

static double weigh_by_definition(const struct step *step, rankfit_weighting weighting,
                                  double *weights)
{
    const double powers[] = {0, -1, -0.5};
    double total = 0;

    for (size_t sequence = 0; sequence < step->sequences; sequence++) {
        int32_t start = step->starts[sequence], end = step->starts[sequence + 1], valid = 0;

        for (int32_t i = start; i < end; i++)
            valid += step->labels[i] >= 0;
        for (int32_t i = start; i < end; i++)
            total += weights[i] = step->labels[i] >= 0 ? pow(valid, powers[weighting]) : 0;
    }
    return total;
}

START_TEST(weights_follow_the_definition_however_a_step_is_cut)
{
    static struct step step;
    uint64_t seed = _i;
    rankfit_weighting weighting = _i % 3;
    double expected[MOST_TOKENS] = {0}, total;

    step.sequences = random_between(&seed, 1, MOST_SEQUENCES);
    for (size_t i = 0; i < step.sequences; i++) {
        uint32_t labelled_in_four = random_between(&seed, 0, _i % 10 ? 4 : 0);

        step.starts[i + 1] = step.starts[i] + (int32_t)random_between(&seed, 0, MOST_LENGTH);
        for (int32_t token = step.starts[i]; token < step.starts[i + 1]; token++)
            step.labels[token] =
                random_between(&seed, 0, 3) < labelled_in_four ? token : RANKFIT_IGNORED_LABEL;
    }
    total = weigh_by_definition(&step, weighting, expected);
    for (int cut = 0; cut < 20; cut++) {
        memset(step.weights, 0xff, sizeof(step.weights));
        cut_at_random(&step, &seed);
        weigh(&step, random_between(&seed, 0, step.microstep_count), weighting);
        for (int32_t i = 0; i < step.starts[step.sequences]; i++)
            EXPECT(expected[i] > 0 ? fabs(step.weights[i] * total / expected[i] - 1) < 1e-7
                                   : step.weights[i] == 0,
                   "token %d weighs %g", i, step.weights[i]);
    }
}
END_TEST

START_TEST(padding_weighs_nothing_whatever_its_label)
{
    static const float expected[] = {0.5F, 0, 0.5F, 0};
    float weights[4];
    struct rankfit_forward microstep = {.length = 4,
                                        .labels = (int64_t[]){1, 1, 1, 1},
                                        .padding = (bool[]){0, 1, 0, 0},
                                        .weights = weights,
                                        .boundaries = (int32_t[]){0, 3},
                                        .boundary_count = 2};
    double sum;

    ck_assert(!rankfit_weight_sum(&microstep, 1, RANKFIT_WEIGH_TOKEN, &sum));
    ck_assert(!rankfit_fill_weights(&microstep, 1, RANKFIT_WEIGH_TOKEN, sum));
    ck_assert_mem_eq(weights, expected, sizeof(expected));

    ck_assert_int_lt(rankfit_weight_sum(&microstep, 1, 3, &sum), 0);
    ck_assert_int_lt(rankfit_fill_weights(&microstep, 1, RANKFIT_WEIGH_TOKEN, NAN), 0);
    ck_assert_int_eq(rankfit_loss_weights(NULL, &microstep, 1, RANKFIT_WEIGH_TOKEN, NULL),
                     RANKFIT_ERROR_NOT_MEMBER);
    microstep.length = 2;
    ck_assert_int_lt(rankfit_weight_sum(&microstep, 1, RANKFIT_WEIGH_TOKEN, &sum), 0);
    expect_within(rankfit_last_error(), "of microstep 0 end at 3, and it has 2 tokens");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, loss_sums_of_4_over_2_tokens_and_48_over_6_give_6_and_a_half, 0, 30);
    tcase_add_loop_test(tests, weights_follow_the_definition_however_a_step_is_cut, 0, 150);
    tcase_add_test(tests, padding_weighs_nothing_whatever_its_label);
}
