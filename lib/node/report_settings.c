#include "lib/node/report_settings.h"

#include "lib/node/site_file.h"
#include "planner/ranks/monitor_settings.h"
#include "planner/request/site_keys.h"

struct rf_partition rf_report_site(const struct rf_variables *variables)
{
    const char *name = rf_variables_inherited(variables, "SLURM_JOB_PARTITION");
    struct rf_site_file file = {0};
    struct rf_partition found;
    const struct rf_site *site;

    rf_site_file_locate(&file);
    site = rf_site_file_current(&file);
    found = site ? site->global : rf_site_defaults;
    if (site && name && rf_site_line(site, name, NULL))
        found = *rf_site_line(site, name, NULL);
    rf_site_file_clear(&file);
    return found;
}

bool rf_site_watches_jobs(void)
{
    struct rf_site_file file = {0};
    const struct rf_site *site;
    bool watches;

    rf_site_file_locate(&file);
    site = rf_site_file_current(&file);
    watches = site && site->global.report_on == RF_REPORT_ON_GPU;
    for (uint32_t i = 0; site && i < site->partition_count; i++)
        watches |= site->partitions[i].report_on == RF_REPORT_ON_GPU;
    rf_site_file_clear(&file);
    return watches;
}

uint32_t rf_report_mode_of(uint32_t option, const struct rf_variables *variables)
{
    struct rf_span wish = rf_span_of(rf_variables_inherited(variables, RF_REPORT_VARIABLE));

    if (option <= RF_REPORT_NONE ||
        rf_span_to_choice(rf_span_trim(wish), RF_REPORT_CHOICES, &option))
        return option;
    return rf_report_site(variables).report;
}
