/* What the report's forms call the parts of a ledger, and the diagnoses. */
#pragma once

#include <stdbool.h>

enum rf_ledger_part {
    RF_PART_COMPUTE,
    RF_PART_DATA,
    RF_PART_COLLECTIVES,
    RF_PART_STARTUP,
    RF_PART_IDLE,
    RF_PART_NOT_MEASURED,
    RF_LEDGER_PARTS
};

extern const struct rf_ledger_part_name {
    const char *key, *name;
    bool is_outside_epochs;
} rf_ledger_parts[RF_LEDGER_PARTS];

enum rf_diagnosis {
    RF_UNKNOWN,
    RF_HEALTHY,
    RF_CPUS_IDLE,
    RF_STARTUP_BOUND,
    /* From here on, the GPUs wait in steady state. */
    RF_CPU_STARVED,
    RF_TOO_FEW_WORKERS,
    RF_STORAGE_BOUND,
    RF_STRAGGLER,
    RF_DIAGNOSES
};

const char *rf_diagnosis_key(enum rf_diagnosis diagnosis);
/* NULL for "unknown", and for what is no diagnosis. */
const char *rf_diagnosis_title(const char *key);
