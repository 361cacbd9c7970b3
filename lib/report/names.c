#include "lib/report/names.h"

#include <string.h>

#include "lib/report/figures.h"

const struct rf_ledger_part_name rf_ledger_parts[RF_LEDGER_PARTS] = {
    {"compute", "compute", false},
    {"data", "waiting for data", false},
    {"collectives", "collectives", false},
    {"startup", "start-up and resizing", true},
    {"idle", "idle", true},
    {"not_measured", RF_NOT_MEASURED, false},
};

static const struct {
    const char *key, *title;
} diagnoses[RF_DIAGNOSES] = {
    [RF_UNKNOWN] = {"unknown", NULL},
    [RF_HEALTHY] = {"healthy", "Healthy"},
    [RF_CPUS_IDLE] = {"cpus_idle", "CPUs are left idle"},
    [RF_STARTUP_BOUND] = {"startup_bound", "Start-up dominates"},
    [RF_CPU_STARVED] = {"cpu_starved", "Workers wait for a CPU"},
    [RF_TOO_FEW_WORKERS] = {"too_few_workers", "Too few workers"},
    [RF_STORAGE_BOUND] = {"storage_bound", "Workers wait for storage"},
    [RF_STRAGGLER] = {"straggler", "One rank is slow"},
};

const char *rf_diagnosis_key(enum rf_diagnosis diagnosis)
{
    return diagnoses[diagnosis].key;
}

const char *rf_diagnosis_title(const char *key)
{
    for (size_t i = 0; key && i < RF_DIAGNOSES; i++)
        if (strcmp(key, diagnoses[i].key) == 0)
            return diagnoses[i].title;
    return NULL;
}
