#include "lib/doctor/doctor.h"

#include <string.h>

#include "lib/base/arithmetic.h"
#include "lib/doctor/plugin_file.h"

enum {
    JSON_VERSION = 1
};

static const struct {
    const char *name;
    rf_check *run;
} checks[] = {
#if RF_IS_WHEEL
    {"programs", rf_check_wheel_parts},
    {"backends", rf_check_backends},
    {"slurm", rf_check_wheel_cluster},
#else
    {"slurm", rf_check_slurm},          {"job_submit", rf_check_job_submit},
    {"spank", rf_check_spank},          {"programs", rf_check_programs},
    {"rankfit.conf", rf_check_site},    {"submission", rf_check_submission},
    {"ReportDir", rf_check_report_dir}, {"backends", rf_check_backends},
#endif
};

json_object *rf_doctor_run(struct rf_installation *machine)
{
    static const char *const role_names[] = {"controller", "login", "compute"}; /* by their bits */
    struct rf_findings findings = {.list = json_object_new_array()};
    json_object *result = json_object_new_object();

    rf_installation_inspect(machine);
    for (size_t i = 0; i < RF_COUNT_OF(checks); i++) {
        findings.check = checks[i].name;
        checks[i].run(machine, &findings);
        if (!RF_IS_WHEEL && !machine->conf_is_read && !machine->controller_answers)
            break; /* All else would follow from that. */
    }
    rf_json_add_count(result, "version", JSON_VERSION);
    rf_json_add_text(result, "host", machine->host);
    rf_json_add_array(result, "roles");
    for (size_t i = 0; i < RF_COUNT_OF(role_names); i++)
        if (machine->roles & 1U << i)
            rf_json_append_text(result, "roles", "%s", role_names[i]);
    rf_json_add_text(result, "slurm", machine->version ? RF_VERSION_TEXT(machine->version) : NULL);
    rf_json_add_count(result, "errors", findings.errors);
    rf_json_add_count(result, "warnings", findings.warnings);
    json_object_object_add(result, "findings", findings.list);
    rf_installation_clear(machine);
    return result;
}

void rf_doctor_write_text(json_object *result, FILE *out)
{
    unsigned errors = (unsigned)rf_json_number(result, "errors");
    unsigned warnings = (unsigned)rf_json_number(result, "warnings");
    const char *role;
    json_object *finding;

    fputs(rf_json_text(result, "host"), out);
    for (size_t i = 0; (role = rf_json_item_text(result, "roles", i)); i++)
        fprintf(out, "%s a %s%s", i ? " and" : ", as", role,
                strcmp(role, "controller") == 0 ? "" : " node");
    fputs(":\n\n", out);
    for (size_t i = 0; (finding = rf_json_item(result, "findings", i)); i++) {
        fprintf(out, "%-8s %-13s %s\n", rf_json_text(finding, "level"),
                rf_json_text(finding, "check"), rf_json_text(finding, "message"));
        if (rf_json_text(finding, "fix"))
            fprintf(out, "%22s %s\n", "fix:", rf_json_text(finding, "fix"));
        if (rf_json_text(finding, "command"))
            fprintf(out, "%22s %s\n", "run:", rf_json_text(finding, "command"));
    }
    fprintf(out, "\n%u error%s, %u warning%s\n", errors, rf_plural(errors), warnings,
            rf_plural(warnings));
}
