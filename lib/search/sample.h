/* The values of a parameter, and how `sample` draws one.
 *
 * A draw follows from the seed, the parameter's name and the draw's number alone, so more draws or
 * other parameters do not move it. It uses only arithmetic that IEEE 754 rounds exactly, and is the
 * same on every machine. A stored search draws its candidates again each time that it is read, so
 * no release may change a draw. */
#pragma once

#include "lib/search/yaml_reader.h"

struct rf_distribution {
    enum {
        RF_CHOICE, /* of a list's items, by their index */
        RF_INTEGER,
        RF_UNIFORM,
        RF_LOG_UNIFORM
    } kind;
    double low, high; /* Both may be drawn. */
};

/* Takes a list, one value, or a mapping such as {uniform: [0, 1]}. */
bool rf_distribution_read(struct rf_yaml *yaml, struct rf_field field,
                          struct rf_distribution *distribution);
/* How many different values it has, or INFINITY. */
double rf_distribution_size(const struct rf_distribution *distribution);

double rf_draw(const struct rf_distribution *distribution, uint32_t seed, const char *parameter,
               uint64_t number);
/* A drawn number as an argument, for the caller to free. */
char *rf_draw_text(const struct rf_distribution *distribution, double value);
