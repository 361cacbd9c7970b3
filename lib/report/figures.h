/* Numbers as people read them, with three digits and a unit. Each comes back by value, so that it
 * can be an argument of printf, and is safe in markup. NAN reads as RF_NOT_MEASURED. */
#pragma once

#define RF_NOT_MEASURED "not measured"

struct rf_figure {
    char text[40];
};

struct rf_figure rf_figure_number(double value);
struct rf_figure rf_figure_percent(double fraction);
struct rf_figure rf_figure_seconds(double seconds);
/* In milliseconds where it is short. */
struct rf_figure rf_figure_step_time(double seconds);
struct rf_figure rf_figure_energy(double kilowatt_hours);
struct rf_figure rf_figure_bytes(double bytes);
/* In the unit that suits `total`, so that a ledger's parts can be added up by eye. */
struct rf_figure rf_figure_gpu_time(double seconds, double total);
/* Likewise, for a run without GPUs. */
struct rf_figure rf_figure_rank_time(double seconds, double total);
