#include "lib/report/terminal.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "lib/base/cells.h"
#include "lib/report/document.h"
#include "lib/report/figures.h"
#include "lib/report/paragraphs.h"

enum {
    LABEL_WIDTH = 22,
    BAR_WIDTH = 30,
    LEVELS = 8,
    MOST_ROWS = 12, /* of epochs, rungs or worlds */
    MOST_WARNINGS = 3
};

static bool takes_utf8(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    for (size_t i = 0; i < RF_COUNT_OF(names); i++) {
        const char *locale = getenv(names[i]);

        if (locale && locale[0])
            return strcasestr(locale, "utf") != NULL;
    }
    return false;
}

static int steps_of(double share, int steps)
{
    return share > 0 ? (int)round(fmin(share, 1) * steps) : 0;
}

static void add_bar(struct rf_paragraphs *screen, enum rf_importance importance, const char *label,
                    double share, const char *remark)
{
    const char *full = takes_utf8() ? "█" : "#", *empty = takes_utf8() ? "·" : ".";
    struct rf_text bar = RF_TEXT(256);
    struct rf_cell cell = rf_cell_of(label, LABEL_WIDTH - 1);

    for (int i = 0; i < BAR_WIDTH; i++)
        rf_text_add(&bar, "%s", i < steps_of(share, BAR_WIDTH) ? full : empty);
    if (isnan(share))
        rf_paragraphs_add(screen, importance, "%s " RF_NOT_MEASURED, cell.text);
    else
        rf_paragraphs_add(screen, importance, "%s %s %4s%s%s", cell.text, bar.data,
                          rf_figure_percent(share).text, remark[0] ? "  " : "", remark);
}

static struct rf_message joined_options(json_object *report)
{
    struct rf_message line;
    struct rf_text text = rf_text_in(line.text, sizeof(line.text));

    for (size_t i = 0; i < rf_json_count(report, "suggested_options"); i++)
        rf_text_add(&text, "%s%s", i ? " " : "", rf_json_item_text(report, "suggested_options", i));
    return line;
}

/* A duty alone would flatter a job that trained on few of its GPUs, or for little of its time. */
static void add_duty(struct rf_text *text, json_object *report)
{
    double duty = rf_report_duty(report), whole = rf_json_number(report, "whole_job_duty");

    rf_text_add(text, "duty %s", rf_figure_percent(duty).text);
    if (!isnan(duty + whole))
        rf_text_add(text, " in steady state");
    else if (isnan(duty) && rf_json_text(report, "diagnosis"))
        rf_text_add(text, json_object_object_get(report, "steady_ledger")
                              ? " (the loop has no DataLoader)"
                              : " (no training step was seen)");
    if (rf_report_unused_gpus(report) > 0)
        rf_text_add(text, " with %.0f of %.0f GPUs in use", rf_json_number(report, "gpus_used"),
                    rf_json_number(report, "gpus"));
    if (!isnan(duty + whole))
        rf_text_add(text, ", %s over the whole job", rf_figure_percent(whole).text);
}

static void add_steps(struct rf_text *text, json_object *report)
{
    double steps = rf_json_number(report, "steps");

    if (steps > 0)
        rf_text_add(text, "; %s step%s of %s", rf_figure_number(steps).text, steps == 1 ? "" : "s",
                    rf_figure_step_time(rf_json_number(report, "step_seconds")).text);
}

static void add_heading(struct rf_paragraphs *screen, json_object *report)
{
    double gpus = rf_json_number(report, "gpus"), seconds = rf_json_number(report, "seconds");
    double paused = rf_json_number(report, "paused_seconds");
    struct rf_text text = RF_TEXT(256), duty = RF_TEXT(256);

    if (gpus > 0)
        rf_text_add(&text, ", %.0f GPU%s", gpus, gpus == 1 ? "" : "s");
    if (!isnan(seconds))
        rf_text_add(&text, ", %s", rf_figure_seconds(seconds).text);
    if (paused > 0)
        rf_text_add(&text, " and %s suspended", rf_figure_seconds(paused).text);
    if (rf_report_state_text(report))
        rf_text_add(&text, ", %s", rf_report_state_text(report));
    rf_paragraphs_add(screen, RF_ESSENTIAL, "%.100s%s", rf_json_text(report, "title"), text.data);
    add_duty(&duty, report);
    add_steps(&duty, report);
    rf_paragraphs_add(screen, RF_ESSENTIAL, "%s", duty.data);
    rf_paragraphs_add(screen, RF_USEFUL, "%s", "");
}

static void add_ledger(struct rf_paragraphs *screen, json_object *report)
{
    json_object *ledger = json_object_object_get(report, "ledger");
    bool has_gpus = rf_json_number(report, "gpus") > 0 || rf_json_count(report, "devices");
    double total = rf_json_number(ledger, "total");

    for (int i = 0; i < RF_LEDGER_PARTS; i++) {
        double seconds = rf_json_number(ledger, rf_ledger_parts[i].key);

        if (seconds > 0 || (seconds == 0 && i != RF_PART_VALIDATION && i != RF_PART_SAVING))
            add_bar(screen, RF_ESSENTIAL, rf_ledger_parts[i].name, total > 0 ? seconds / total : 0,
                    (has_gpus ? rf_figure_gpu_time : rf_figure_rank_time)(seconds, total).text);
    }
}

/* A column for each epoch, or for several. */
static void add_epoch_line(struct rf_paragraphs *screen, json_object *report)
{
    static const char *const levels[2][LEVELS] = {{"_", ".", ",", "-", "=", "+", "*", "#"},
                                                  {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    size_t count = rf_json_count(report, "epochs"), columns = count < BAR_WIDTH ? count : BAR_WIDTH;
    double lowest = NAN, highest = NAN;
    struct rf_text text = RF_TEXT(256);

    for (size_t column = 0, i = 0; column < columns; column++) {
        double sum = 0, known = 0;

        for (; i < (column + 1) * count / columns; i++) {
            double duty = rf_json_number(rf_json_item(report, "epochs", i), "duty");

            lowest = fmin(lowest, duty);
            highest = fmax(highest, duty);
            sum += isnan(duty) ? 0 : duty;
            known += !isnan(duty);
        }
        rf_text_add(&text, "%s",
                    known > 0 ? levels[takes_utf8()][steps_of(sum / known, LEVELS - 1)] : " ");
    }
    if (count > 1 && !isnan(lowest))
        rf_paragraphs_add(screen, RF_IMPORTANT, "%-*s%s  %s to %s%s", LABEL_WIDTH, "duty by epoch",
                          text.data, rf_figure_percent(lowest).text,
                          rf_figure_percent(highest).text,
                          rf_report_unused_gpus(report) > 0 ? " per used GPU" : "");
}

static void add_log_epochs(struct rf_paragraphs *screen, json_object *report)
{
    size_t count = rf_json_count(report, "epochs");

    if (count > MOST_ROWS)
        add_epoch_line(screen, report);
    for (size_t i = count > MOST_ROWS ? count - MOST_ROWS : 0; i < count; i++) {
        json_object *epoch = rf_json_item(report, "epochs", i);
        struct rf_message remark =
            rf_message_of("%.0f x %s", rf_json_number(epoch, "world_size"),
                          rf_figure_seconds(rf_json_number(epoch, "seconds")).text);

        add_bar(screen, RF_USEFUL, rf_message_of("epoch %.0f", rf_json_number(epoch, "epoch")).text,
                rf_json_number(epoch, "duty"), remark.text);
    }
}

/* The rungs of a search, or else the worlds, where there are several. */
static void add_parts(struct rf_paragraphs *screen, json_object *report)
{
    const char *key = rf_json_count(report, "rungs") ? "rungs" : "worlds";
    size_t count = rf_json_count(report, key);

    for (size_t i = 0; i < count && count > 1 && count <= MOST_ROWS; i++) {
        json_object *part = rf_json_item(report, key, i);
        const char *series = rf_json_text(part, "series"),
                   *diagnosis = rf_json_text(part, "diagnosis");
        struct rf_message label =
            series ? rf_message_of("duty of %s", series) : rf_message_of("duty of rung %zu", i + 1);
        size_t turn = 1;

        for (size_t j = 0; series && j < i; j++)
            turn += rf_json_text_is(rf_json_item(report, key, j), "series", series);
        if (turn > 1)
            label = rf_message_of("duty of %.8s (%zu)", series, turn);
        if (!isnan(rf_json_number(part, "duty")))
            add_bar(screen, RF_DETAIL, label.text, rf_json_number(part, "duty"),
                    diagnosis ? diagnosis : "");
    }
}

static void add_figure(struct rf_text *text, json_object *object, const char *key, const char *name,
                       struct rf_figure (*figure)(double))
{
    if (!isnan(rf_json_number(object, key)))
        rf_text_add(text, "%s%s %s", text->length ? ", " : "",
                    figure(rf_json_number(object, key)).text, name);
}

static void add_row(struct rf_paragraphs *screen, const char *label, struct rf_text *text)
{
    if (text->length)
        rf_paragraphs_add(screen, RF_IMPORTANT, "%-*s%s", LABEL_WIDTH, label, text->data);
    *text = rf_text_in(text->data, text->size);
}

/* Over the GPUs that have the figure. */
static double mean_of_devices(json_object *report, const char *key)
{
    double sum = 0, known = 0;

    for (size_t i = 0; i < rf_json_count(report, "devices"); i++) {
        double value = rf_json_number(rf_json_item(report, "devices", i), key);

        sum += fmax(value, 0);
        known += !isnan(value);
    }
    return sum / known;
}

static void add_gpus(struct rf_paragraphs *screen, json_object *report)
{
    double sm = mean_of_devices(report, "sm_activity"), peak = NAN;
    double energy = rf_json_number(report, "energy_kwh");
    size_t slices = 0, shared = 0;
    struct rf_text text = RF_TEXT(256);

    for (size_t i = 0; i < rf_json_count(report, "devices"); i++) {
        json_object *device = rf_json_item(report, "devices", i);

        peak = fmax(peak, rf_json_number(device, "peak_memory_bytes"));
        slices += json_object_get_boolean(json_object_object_get(device, "mig")) != 0;
        shared += json_object_get_boolean(json_object_object_get(device, "shared")) != 0;
    }
    if (rf_json_count(report, "devices"))
        rf_text_add(&text, "utilisation %s, peak memory %s",
                    rf_figure_percent(mean_of_devices(report, "utilisation")).text,
                    rf_figure_bytes(peak).text);
    if (!isnan(energy))
        rf_text_add(&text, "%s%s", text.length ? ", " : "", rf_figure_energy(energy).text);
    add_row(screen, "GPUs", &text);
    if (!isnan(sm))
        rf_text_add(&text, "SMs %s active, tensor cores %s", rf_figure_percent(sm).text,
                    rf_figure_percent(mean_of_devices(report, "tensor_activity")).text);
    add_row(screen, "", &text);
    if (slices)
        rf_text_add(&text, "%zu MIG slice%s", slices, rf_plural(slices));
    if (shared)
        rf_text_add(&text, "%s%zu shared with others", text.length ? ", " : "", shared);
    add_row(screen, "", &text);
}

static void add_resources(struct rf_paragraphs *screen, json_object *report)
{
    json_object *cpus = json_object_object_get(report, "cpus");
    json_object *workers = json_object_object_get(report, "workers");
    json_object *loader = json_object_object_get(report, "loader");
    json_object *memory = json_object_object_get(report, "memory");
    struct rf_text text = RF_TEXT(256);

    add_figure(&text, cpus, "planned", "planned", rf_figure_number);
    add_figure(&text, cpus, "granted", "granted", rf_figure_number);
    add_figure(&text, cpus, "used", "used", rf_figure_number);
    add_row(screen, "CPUs", &text);
    /* Under auto, the plan's count only sizes the CPUs. */
    if (rf_json_text_is(loader, "state", "tuned"))
        add_figure(&text, loader, "workers", "once tuned", rf_figure_number);
    else
        add_figure(&text, workers, "planned", "planned", rf_figure_number);
    add_figure(&text, workers, "observed", "at the peak", rf_figure_number);
    add_row(screen, "workers per rank", &text);
    add_figure(&text, memory, "granted_bytes", "granted", rf_figure_bytes);
    add_figure(&text, memory, "peak_bytes",
               rf_json_text_is(memory, "source", "cgroup") ? "at its cgroup's peak" : "at the peak",
               rf_figure_bytes);
    add_row(screen, "memory of a node", &text);
    add_gpus(screen, report);
}

static void add_diagnosis(struct rf_paragraphs *screen, json_object *report)
{
    const char *title = rf_diagnosis_title(rf_json_text(report, "diagnosis"));
    struct rf_message options = joined_options(report);

    rf_paragraphs_add(screen, RF_USEFUL, "%s", "");
    rf_paragraphs_add(screen, RF_ESSENTIAL, "%s. %s", title ? title : "No diagnosis",
                      rf_json_text(report, "finding"));
    for (size_t i = 0; i < rf_json_count(report, "evidence"); i++)
        rf_paragraphs_add(screen, RF_IMPORTANT, "- %s", rf_json_item_text(report, "evidence", i));
    if (rf_json_text(report, "advice"))
        rf_paragraphs_add(screen, RF_ESSENTIAL, "%s", rf_json_text(report, "advice"));
    if (options.text[0])
        rf_paragraphs_add(screen, RF_ESSENTIAL, "Submit next with: %s", options.text);
}

static void add_warnings(struct rf_paragraphs *screen, json_object *report)
{
    size_t count = rf_json_count(report, "warnings");

    for (size_t i = 0; i < count && i < MOST_WARNINGS; i++)
        if (!rf_json_text_is(report, "advice", rf_json_item_text(report, "warnings", i)))
            rf_paragraphs_add(screen, RF_ESSENTIAL, "warning: %s",
                              rf_json_item_text(report, "warnings", i));
    if (count > MOST_WARNINGS)
        rf_paragraphs_add(screen, RF_ESSENTIAL, "warning: --json has %zu more",
                          count - MOST_WARNINGS);
}

void rf_report_write_text(json_object *report, FILE *out)
{
    struct rf_paragraphs screen = {0};

    add_heading(&screen, report);
    if (rf_json_text(report, "diagnosis")) {
        add_ledger(&screen, report);
        add_parts(&screen, report);
        if (rf_json_count(report, "worlds") == 1)
            add_epoch_line(&screen, report);
        add_resources(&screen, report);
        add_diagnosis(&screen, report);
    } else {
        add_log_epochs(&screen, report);
    }
    add_warnings(&screen, report);
    rf_paragraphs_write(&screen, out);
}

void rf_report_tell_verdict(json_object *verdict, rf_notify *tell)
{
    const char *title = rf_diagnosis_title(rf_json_text(verdict, "diagnosis"));
    const char *evidence = rf_json_item_text(verdict, "evidence", 0);
    const char *advice = rf_json_text(verdict, "advice");
    struct rf_message options = joined_options(verdict);

    tell("%s. %s %s", title, rf_json_text(verdict, "finding"), evidence ? evidence : "");
    if (advice)
        tell("%s%s%s", advice, options.text[0] ? " Submit next with " : "", options.text);
}

void rf_report_summary(json_object *report, const char *folder, rf_notify *tell)
{
    json_object *steady = json_object_object_get(report, "steady_ledger");
    json_object *cpus = json_object_object_get(report, "cpus");
    const char *title = rf_diagnosis_title(rf_json_text(report, "diagnosis"));
    double waiting = rf_json_number(steady, "data") / rf_json_number(steady, "total");
    double used = rf_json_number(cpus, "used"), granted = rf_json_number(cpus, "granted");
    double id = rf_json_number(report, "job_id");
    struct rf_message options = joined_options(report);
    struct rf_text first = RF_TEXT(256), last = RF_TEXT(sizeof(struct rf_message));

    if (!rf_json_count(report, "worlds"))
        return;
    add_duty(&first, report);
    if (isnan(waiting))
        add_steps(&first, report);
    else
        rf_text_add(&first, "; waiting for data %s of steady state",
                    rf_figure_percent(waiting).text);
    if (!isnan(used + granted))
        rf_text_add(&first, "; %s of %s CPUs used", rf_figure_number(used).text,
                    rf_figure_number(granted).text);
    tell("%s", first.data);
    if (title)
        tell("%s. %s", title, rf_json_text(report, "finding"));
    if (title && rf_json_text(report, "advice"))
        tell("%s", rf_json_text(report, "advice"));
    for (size_t i = 0; i < rf_json_count(report, "warnings") && i < MOST_WARNINGS; i++)
        tell("warning: %s", rf_json_item_text(report, "warnings", i));
    if (options.text[0])
        rf_text_add(&last, "submit next with %s; ", options.text);
    rf_text_add(&last, "more in `rankfit report");
    if (folder)
        rf_text_add(&last, " %s", folder);
    else if (!isnan(id))
        rf_text_add(&last, " %.0f", id);
    tell("%s`", last.data);
}
