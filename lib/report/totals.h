/* rankfit report --all: GPU-hours by user and partition. */
#pragma once

enum rf_totals_form {
    RF_TOTALS_TABLE,
    RF_TOTALS_CSV,
    RF_TOTALS_JSON
};

/* Over the jobs that began at `since` or later, and whose records the caller may read. */
void rf_totals_print(double since, enum rf_totals_form form);
