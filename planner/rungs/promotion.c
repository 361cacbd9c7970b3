#include "planner/rungs/promotion.h"

#include <stdlib.h>

#include "lib/base/arithmetic.h"

enum {
    MOST_PLACES = 9
};

/* Digits beyond the ninth place are dropped, so 0.3333333333333333 stays below a third. */
static bool read_decimal(struct rf_span text, uint32_t shift, uint64_t *numerator,
                         uint64_t *denominator)
{
    struct rf_span mantissa = text;
    uint32_t places = shift, exponent = 0;
    bool after_point = false, has_digit = false;

    rf_span_next(&text, "eE", &mantissa);
    if (text.at && !(rf_span_skip(&text, "-") && rf_span_to_count(text, MOST_PLACES, &exponent)))
        return false;
    places += exponent;
    *numerator = 0;
    for (size_t i = 0; i < mantissa.length; i++) {
        char letter = mantissa.at[i];

        if (letter == '.' && !after_point) {
            after_point = true;
        } else if (letter < '0' || letter > '9' || *numerator > UINT32_MAX) {
            return false;
        } else if (!after_point || places < MOST_PLACES) {
            *numerator = *numerator * 10 + (uint64_t)(letter - '0');
            places += after_point;
            has_digit = true;
        }
    }
    for (*denominator = 1; places > 0; places--)
        *denominator *= 10;
    return has_digit;
}

bool rf_promotion_set_fraction(struct rf_promotion *promotion, struct rf_span text)
{
    struct rf_span below = text, above = text;
    bool percent = text.length && text.at[text.length - 1] == '%';
    uint64_t numerator, denominator;
    uint32_t parts[2];

    rf_span_next(&below, "/", &above);
    if (below.at) {
        if (!rf_span_to_count(rf_span_trim(above), UINT32_MAX, &parts[0]) ||
            !rf_span_to_count(rf_span_trim(below), UINT32_MAX, &parts[1]))
            return false;
        numerator = parts[0];
        denominator = parts[1];
    } else if (!read_decimal(rf_span_trim((struct rf_span){text.at, text.length - percent}),
                             percent ? 2 : 0, &numerator, &denominator)) {
        return false;
    }
    if (numerator == 0 || numerator > denominator || denominator > UINT32_MAX)
        return false;
    promotion->numerator = (uint32_t)numerator;
    promotion->denominator = (uint32_t)denominator;
    return true;
}

uint32_t rf_promoted_count(const struct rf_promotion *promotion, uint32_t eligible)
{
    uint32_t share =
        rf_divide_up((uint64_t)eligible * promotion->numerator, promotion->denominator);

    return rf_min(eligible, rf_max(promotion->minimum, share));
}

static int compare(const struct rf_score *left, const struct rf_score *right, int direction)
{
    if (left->metric != right->metric)
        return left->metric < right->metric ? -direction : direction;
    return (left->candidate > right->candidate) - (left->candidate < right->candidate);
}

static int lowest_first(const void *left, const void *right)
{
    return compare(left, right, 1);
}

static int highest_first(const void *left, const void *right)
{
    return compare(left, right, -1);
}

void rf_scores_sort(struct rf_score *scores, uint32_t count, bool maximise)
{
    qsort(scores, count, sizeof(*scores), maximise ? highest_first : lowest_first);
}
