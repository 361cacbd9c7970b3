#include "lib/doctor/doctor.h"

#include "lib/base/arithmetic.h"
#include "lib/doctor/plugin_file.h"

enum {
    JSON_VERSION = 1
};

static const struct {
    const char *name;
    rf_check *run;
} checks[] = {
    {"slurm", rf_check_slurm},          {"job_submit", rf_check_job_submit},
    {"spank", rf_check_spank},          {"programs", rf_check_programs},
    {"rankfit.conf", rf_check_site},    {"submission", rf_check_submission},
    {"ReportDir", rf_check_report_dir}, {"backends", rf_check_backends},
};

static const char *const role_names[] = {"controller", "login", "compute"}; /* by their bits */
static const char *const level_names[] = {"ok", "note", "warning", "error"};

struct rf_findings rf_doctor_run(struct rf_installation *machine)
{
    struct rf_findings findings = {0};

    rf_installation_inspect(machine);
    for (size_t i = 0; i < RF_COUNT_OF(checks); i++) {
        findings.check = checks[i].name;
        checks[i].run(machine, &findings);
        if (!machine->conf_is_read && !machine->controller_answers)
            break; /* All else would follow from that. */
    }
    return findings;
}

void rf_doctor_write_text(const struct rf_installation *machine, const struct rf_findings *findings,
                          FILE *out)
{
    unsigned errors = rf_findings_count(findings, RF_ERROR);
    unsigned warnings = rf_findings_count(findings, RF_WARNING);
    const char *separator = ", as";

    fputs(machine->host, out);
    for (size_t i = 0; i < RF_COUNT_OF(role_names); i++) {
        if (machine->roles & 1U << i) {
            fprintf(out, "%s a %s%s", separator, role_names[i], i ? " node" : "");
            separator = " and";
        }
    }
    fputs(":\n\n", out);
    for (const struct rf_finding *each = findings->items; each < findings->items + findings->count;
         each++) {
        fprintf(out, "%-8s %-13s %s\n", level_names[each->level], each->check, each->message.text);
        if (each->fix.text[0])
            fprintf(out, "%22s %s\n", "fix:", each->fix.text);
        if (each->command)
            fprintf(out, "%22s %s\n", "run:", each->command);
    }
    fprintf(out, "\n%u error%s, %u warning%s\n", errors, rf_plural(errors), warnings,
            rf_plural(warnings));
}

json_object *rf_doctor_json(const struct rf_installation *machine,
                            const struct rf_findings *findings)
{
    json_object *object = json_object_new_object(), *list;

    rf_json_add_count(object, "version", JSON_VERSION);
    rf_json_add_text(object, "host", machine->host);
    rf_json_add_array(object, "roles");
    for (size_t i = 0; i < RF_COUNT_OF(role_names); i++)
        if (machine->roles & 1U << i)
            rf_json_append_text(object, "roles", "%s", role_names[i]);
    rf_json_add_text(object, "slurm", machine->version ? RF_VERSION_TEXT(machine->version) : NULL);
    rf_json_add_count(object, "errors", rf_findings_count(findings, RF_ERROR));
    rf_json_add_count(object, "warnings", rf_findings_count(findings, RF_WARNING));
    list = rf_json_add_array(object, "findings");
    for (const struct rf_finding *each = findings->items; each < findings->items + findings->count;
         each++) {
        json_object *entry = rf_json_append_object(list);

        rf_json_add_text(entry, "check", each->check);
        rf_json_add_text(entry, "level", level_names[each->level]);
        rf_json_add_text(entry, "code", each->code);
        rf_json_add_text(entry, "message", each->message.text);
        rf_json_add_text(entry, "fix", each->fix.text[0] ? each->fix.text : NULL);
        rf_json_add_text(entry, "command", each->command);
    }
    return object;
}
