#include "lib/report/figures.h"

#include <math.h>
#include <stdio.h>

#include "lib/base/arithmetic.h"
#include "lib/base/text.h"

/* Three digits, or all before the point. */
static struct rf_figure with_unit(double value, const char *unit)
{
    struct rf_figure figure = {RF_NOT_MEASURED};

    if (value > 0 && value < 0.01)
        snprintf(figure.text, sizeof(figure.text), "~0%s", unit);
    else if (isfinite(value))
        snprintf(figure.text, sizeof(figure.text), "%.*g%s", fabs(value) < 100 ? 3 : 15,
                 fabs(value) < 100 ? round(value * 100) / 100 + 0.0 : round(value), unit);
    return figure;
}

struct rf_figure rf_figure_number(double value)
{
    return with_unit(value, "");
}

struct rf_figure rf_figure_percent(double fraction)
{
    if (fraction > 1e-9 && fraction < 0.005)
        return (struct rf_figure){"~0%"};
    return with_unit(round(fraction * 100), "%");
}

struct rf_figure rf_figure_seconds(double seconds)
{
    struct rf_figure figure;
    struct rf_text text = rf_text_in(figure.text, sizeof(figure.text));
    bool in_hours = seconds >= 3599.5;
    double small = round(in_hours ? seconds / 60 : seconds);

    if (!(seconds >= 100 && seconds < 1e12))
        return with_unit(seconds, " s");
    rf_text_add(&text, "%.0f %s", floor(small / 60), in_hours ? "h" : "min");
    if (fmod(small, 60) > 0)
        rf_text_add(&text, " %.0f %s", fmod(small, 60), in_hours ? "min" : "s");
    return figure;
}

struct rf_figure rf_figure_step_time(double seconds)
{
    return seconds < 1 ? with_unit(seconds * 1000, " ms") : rf_figure_seconds(seconds);
}

struct rf_figure rf_figure_energy(double kilowatt_hours)
{
    return kilowatt_hours < 0.1 ? with_unit(kilowatt_hours * 1000, " Wh")
                                : with_unit(kilowatt_hours, " kWh");
}

struct rf_figure rf_figure_bytes(double bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB"};
    size_t unit = 0;

    for (; bytes >= 1024 && unit + 1 < RF_COUNT_OF(units); unit++)
        bytes /= 1024;
    return with_unit(bytes, units[unit]);
}

struct rf_figure rf_figure_rank_time(double seconds, double total)
{
    return total >= 7200 ? with_unit(seconds / 3600, " rank-h") : with_unit(seconds, " rank-s");
}

struct rf_figure rf_figure_gpu_time(double seconds, double total)
{
    return total >= 7200 ? with_unit(seconds / 3600, " GPU-h") : with_unit(seconds, " GPU-s");
}
