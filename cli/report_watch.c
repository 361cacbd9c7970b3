/* `rankfit report --watch`: shows a job's report again and again, until the job has ended.
 *
 * It leaves the terminal's modes alone and writes each picture in one piece. So Ctrl-C needs no
 * handler, and ends it as it does any command. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/report_flags.h"
#include "cli/say.h"
#include "lib/base/clock.h"
#include "lib/records/job_list.h"
#include "lib/report/lookup.h"
#include "lib/report/terminal.h"
#include "lib/search/record_links.h"
#include "lib/slurm/batch.h"
#include "lib/slurm/job_facts.h"

#define CLEAR_SCREEN "\033[H\033[2J"

/* Each look asks the controller, so they thin out. A pipe gets fewer pictures still. */
#define SHORTEST_PAUSE 1.0
#define LONGEST_PAUSE 5.0
#define PAUSE_PER_TIME_READ 10
#define SHORTEST_PAUSE_IN_PIPE 10.0
#define LONGEST_PAUSE_IN_PIPE 600.0

struct look {
    json_object *report;    /* NULL if there is none to show */
    struct rf_message text; /* what to say in its place */
    bool goes_on;
};

static bool is_running(json_object *report)
{
    return rf_json_text_is(report, "state", "running");
}

/* The latest records if they are still being written, else the newest job in the queue, else those
 * records all the same. It is chosen once, as a later job must not take its place. */
static struct rf_path choose_subject(void)
{
    struct rf_job_list list = rf_job_list_find("", false);
    struct rf_path latest = rf_path_of("%s", list.count ? list.jobs[0].folder : "");
    struct rf_message unused;
    json_object *report =
        list.count ? rf_report_of_folder(latest.text, rf_search_read_records, &unused) : NULL;
    char *queue = is_running(report) ? NULL : rf_queue_read();
    uint32_t queued = rf_queue_newest(queue);

    free(queue);
    json_object_put(report);
    rf_job_list_clear(&list);
    return queued ? rf_path_of("%u", queued) : latest;
}

static bool has_another_clusters_records(const char *name)
{
    bool is_elsewhere = false;
    uint32_t id;

    return rf_span_to_count(rf_span_of(name), UINT32_MAX, &id) &&
           rf_job_folder_find(id, &is_elsewhere).text[0] && is_elsewhere;
}

static struct look look_at(const char *name, bool is_followed)
{
    struct look look = {0};
    struct rf_message reason;
    enum rf_queue_state state;

    look.report = rf_report_find(name, rf_search_read_records, &look.text);
    look.goes_on = is_running(look.report);
    if (look.goes_on || !name || name[strspn(name, "0123456789_")] || !name[0])
        return look;
    state = rf_queue_state_ask(name, &reason);
    look.goes_on = state == RF_QUEUE_NO_ANSWER
                       ? is_followed && !rf_json_text_is(look.report, "state", "ended")
                       : state != RF_QUEUE_GONE;
    /* The records of a job that waits are from before a requeue. */
    if (state == RF_QUEUE_WAITING ||
        (state == RF_QUEUE_RUNNING && has_another_clusters_records(name))) {
        json_object_put(look.report);
        look.report = NULL;
    }
    if (state == RF_QUEUE_WAITING) {
        rf_message_set(&look.text, "job %s is waiting to start (%s)", name, reason.text);
    } else if (state == RF_QUEUE_RUNNING && !look.report) {
        rf_message_set(&look.text, "job %s runs, and has no records so far", name);
    } else if (look.goes_on && !look.report) {
        look.text = reason;
    }
    return look;
}

static void show(const struct look *look, const char *before)
{
    fputs(before, stdout);
    if (look->report)
        rf_report_write_text(look->report, stdout);
    else
        puts(look->text.text);
    fflush(stdout);
}

static void pause_for(double seconds)
{
    usleep((useconds_t)(fmin(seconds, LONGEST_PAUSE_IN_PIPE) * 1e6));
}

int rf_report_watch(const struct rf_arguments *arguments)
{
    static char picture[1 << 16];
    struct rf_path chosen = arguments->operands[0] ? (struct rf_path){""} : choose_subject();
    const char *name = chosen.text[0] ? chosen.text : arguments->operands[0], *before = "";
    bool redraws = isatty(STDOUT_FILENO) && !rf_span_is(rf_span_of(getenv("TERM")), "dumb");
    double start = rf_steady_seconds(), next_in_pipe = 0;
    struct rf_message said = {""};
    struct look look;

    setvbuf(stdout, picture, _IOFBF, sizeof(picture));
    for (double asked = start; (look = look_at(name, before[0])).goes_on;) {
        double now = rf_steady_seconds(), age = now - start;

        if (redraws ||
            (look.report ? age >= next_in_pipe : strcmp(said.text, look.text.text) != 0)) {
            show(&look, redraws ? CLEAR_SCREEN : before);
            said = look.report ? (struct rf_message){""} : look.text;
            if (look.report)
                next_in_pipe = age + fmin(fmax(age, SHORTEST_PAUSE_IN_PIPE), LONGEST_PAUSE_IN_PIPE);
        }
        json_object_put(look.report);
        if (ferror(stdout))
            return RF_EXIT_FAILED;
        before = redraws ? CLEAR_SCREEN : "\n";
        pause_for(fmax(fmin(fmax(age / 10, SHORTEST_PAUSE), LONGEST_PAUSE),
                       (now - asked) * PAUSE_PER_TIME_READ));
        asked = rf_steady_seconds();
    }
    /* srun and salloc record a job's end just after Slurm has seen it. */
    if (before[0] && rf_json_text_is(look.report, "state", "cut_short")) {
        json_object_put(look.report);
        pause_for(LONGEST_PAUSE);
        look = look_at(name, false);
    }
    if (!look.report)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", look.text.text);
    show(&look, before);
    json_object_put(look.report);
    return RF_EXIT_DONE;
}
