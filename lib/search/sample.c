#include "lib/search/sample.h"

#include <math.h>

#include "lib/base/allocate.h"

#define LARGEST_BOUND 1e15

enum {
    HALVINGS = 48,
    LEAST_DIGITS = 4,
    MOST_DIGITS = 17
};

static bool read_bounds(struct rf_yaml *yaml, struct rf_field field, struct rf_distribution *range)
{
    if (rf_yaml_length(field.node) != 2)
        return RF_YAML_FAIL(yaml, field.node, "%s needs its two ends, as in {%s: [1, 8]}",
                            field.key, field.key);
    for (size_t i = 0; i < 2; i++) {
        struct rf_field end = {field.key, rf_yaml_item(yaml, field.node, i)};
        double *value = i ? &range->high : &range->low;

        if (!rf_yaml_number(yaml, end, LARGEST_BOUND, value))
            return false;
        if (range->kind == RF_INTEGER && *value != floor(*value))
            return RF_YAML_FAIL(yaml, end.node,
                                "integer has %g; give whole numbers, or use uniform", *value);
        if (range->kind == RF_LOG_UNIFORM && *value <= 0)
            return RF_YAML_FAIL(yaml, end.node,
                                "log_uniform has %g; give numbers above 0, or use uniform", *value);
    }
    return range->low < range->high ||
           RF_YAML_FAIL(yaml, field.node, "%s goes from %g to %g; give a lower end, then a higher",
                        field.key, range->low, range->high);
}

bool rf_distribution_read(struct rf_yaml *yaml, struct rf_field field,
                          struct rf_distribution *distribution)
{
    struct rf_field kinds[] = {{.key = "integer"}, {.key = "uniform"}, {.key = "log_uniform"}, {0}};
    uint32_t given = 0;

    *distribution = (struct rf_distribution){RF_CHOICE, 0, (double)rf_yaml_length(field.node) - 1};
    if (field.node->type != YAML_MAPPING_NODE)
        return true;
    if (!rf_yaml_fields(yaml, field.node, rf_message_of("%.60s", field.key).text, kinds))
        return false;
    for (uint32_t i = 0; kinds[i].key; i++) {
        given += kinds[i].node != NULL;
        distribution->kind = kinds[i].node ? RF_INTEGER + i : distribution->kind;
    }
    if (given != 1)
        return RF_YAML_FAIL(yaml, field.node,
                            "%.60s has %u ranges; give one, as in {uniform: [0, 0.5]}", field.key,
                            given);
    return read_bounds(yaml, kinds[distribution->kind - RF_INTEGER], distribution);
}

double rf_distribution_size(const struct rf_distribution *distribution)
{
    return distribution->kind <= RF_INTEGER ? distribution->high - distribution->low + 1 : INFINITY;
}

/* This is a step of SplitMix64. */
static uint64_t mix(uint64_t bits)
{
    bits += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

double rf_draw(const struct rf_distribution *distribution, uint32_t seed, const char *parameter,
               uint64_t number)
{
    double low = distribution->low, high = distribution->high;
    uint64_t bits = mix(seed);

    for (const char *letter = parameter; *letter; letter++)
        bits = mix(bits ^ (unsigned char)*letter);
    bits = mix(mix(bits) + number);
    if (distribution->kind <= RF_INTEGER)
        return low + (double)(bits % (uint64_t)rf_distribution_size(distribution));
    /* Each bit picks a half of the range, as exp and log differ between C libraries. */
    for (int i = 0; i < HALVINGS; i++, bits <<= 1)
        *(bits >> 63 ? &low : &high) =
            distribution->kind == RF_LOG_UNIFORM ? sqrt(low) * sqrt(high) : (low + high) / 2;
    return fmin(fmax(low, distribution->low), distribution->high);
}

/* A narrow range gets more digits. A real number keeps its point, as some programs go by that. */
char *rf_draw_text(const struct rf_distribution *distribution, double value)
{
    double low = distribution->low, high = distribution->high, width = 10 * (high - low);
    int digits = LEAST_DIGITS, length;
    char text[32];

    if (distribution->kind == RF_INTEGER)
        return rf_format("%lld", (long long)value);
    for (; digits < MOST_DIGITS && width < fmax(fabs(low), fabs(high)); digits++)
        width *= 10;
    do
        length = snprintf(text, sizeof(text), "%#.*g", digits++, value);
    while (digits <= MOST_DIGITS && (strtod(text, NULL) < low || strtod(text, NULL) > high));
    return rf_format("%s%s", text, text[length - 1] == '.' ? "0" : "");
}
