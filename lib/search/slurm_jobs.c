#include "lib/search/slurm_jobs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/files.h"
#include "lib/node/process.h"
#include "lib/search/folder.h"
#include "lib/slurm/scontrol.h"

#define SCRIPT_FILE "%s/rankfit-job.sh"

/* Everything of the user's reaches it as an argument, and so stays text. */
static const char script[] =
    "#!/bin/bash\n"
    "# Written by rankfit search. usage: rankfit-job.sh LOG MODULE COMMAND...\n"
    "exec >>\"$1\" 2>&1\n"
    "read -ra modules <<<\"$2\"\n"
    "command=(\"${@:3}\")\n"
    "set -- # or the module system's scripts would take them for theirs\n"
    "quit() { echo \"rankfit: error: $1\"; exit 1; }\n"
    "if [[ $modules ]]; then\n"
    "    for init in \"${MODULESHOME-}/init/bash\" /etc/profile.d/*{lmod,modules}.sh; do\n"
    "        type module &>/dev/null || { [[ -f $init ]] && source \"$init\"; }\n"
    "    done\n"
    "    type module &>/dev/null ||\n"
    "        quit \"$HOSTNAME has no module command; export MODULESHOME, or drop "
    "apptainer_module\"\n"
    "    module load \"${modules[@]}\" ||\n"
    "        quit \"cannot load the module ${modules[*]}; see 'module avail' for "
    "apptainer_module\"\n"
    "fi\n"
    "exec \"${command[@]}\"\n";

void rf_jobs_clean_environment(void)
{
    rf_process_withdraw_exports();
    unsetenv("SBATCH_WAIT");
    unsetenv("SBATCH_ARRAY_INX");
    for (size_t i = 0; environ[i];) {
        struct rf_span name = {environ[i], strcspn(environ[i], "=")}, rest = name;
        bool of_job = rf_span_skip(&rest, "SLURM_") && !rf_span_skip(&rest, "CONF") &&
                      !rf_span_is(rest, "MPI_TYPE");
        char *copy = rf_format("%.*s", (int)name.length, name.at);

        if (!(of_job || rf_span_skip(&name, "SQUEUE_") || rf_span_skip(&name, "SCANCEL_")) ||
            unsetenv(copy) != 0)
            i++;
        free(copy);
    }
}

bool rf_jobs_write_script(const struct rf_search *search, struct rf_message *error)
{
    char *path = rf_format(SCRIPT_FILE, search->folder);
    bool written = rf_file_replace(path, script, strlen(script), error);

    free(path);
    return written;
}

static void begin_sbatch(const struct rf_search *search, enum rf_slurm_key last_key,
                         struct rf_strings *words)
{
    static const char *const flags[] = {"partition", "account", "qos", "time", "mem"};

    rf_strings_add_copy(words, "sbatch");
    rf_strings_add_copy(words, "--parsable");
    /* A retry is ours to make, with a fresh folder and perhaps another size. */
    rf_strings_add_copy(words, "--no-requeue");
    rf_strings_add_copy(words, "--export=ALL");
    rf_strings_add_copy(words, "--output=/dev/null");
    rf_strings_add(words, rf_format("--chdir=%s", search->directory));
    for (int key = 0; key <= (int)last_key; key++)
        if (search->definition->slurm[key])
            rf_strings_add(words, rf_format("--%s=%s", flags[key], search->definition->slurm[key]));
}

static void add_request(const struct rf_search *search, uint32_t world_size,
                        struct rf_strings *words)
{
    begin_sbatch(search, RF_KEY_MEMORY, words);
    rf_strings_add(words, rf_format("--dp-world-sizes=%u", world_size));
    rf_strings_add(words,
                   rf_format("--gpus=%u", world_size)); /* all that counts under Mode=advise */
    if (search->workers != RF_UNSET)
        rf_strings_add(words, rf_format("--dp-workers=%u", search->workers));
}

/* Takes over `log`. */
static void add_script(const struct rf_search *search, char *log, const char *module,
                       struct rf_strings *words)
{
    char program[PATH_MAX];

    rf_strings_add(words, rf_format(SCRIPT_FILE, search->folder));
    rf_strings_add(words, log);
    rf_strings_add_copy(words, module ? module : "");
    rf_strings_add_copy(words, rf_process_program(program) ? program : "rankfit");
    rf_strings_add_copy(words, "search-job");
    rf_strings_add_copy(words, search->folder);
}

static char *run(struct rf_strings *words, struct rf_message *error)
{
    char *output = rf_query_finish(rf_query_start((const char *const *)words->items), error);

    rf_strings_clear(words);
    return output;
}

/* Among sbatch's messages, the id is the line that is a number, or a number and a cluster. */
static uint32_t submit(struct rf_strings *words, struct rf_message *error)
{
    char *output = run(words, error);
    struct rf_span rest = rf_span_of(output), line, number;
    uint32_t id = 0;

    while (!id && rf_span_next(&rest, "\n", &line))
        if (rf_span_next(&line, ";", &number))
            rf_span_to_count(number, UINT32_MAX, &id);
    if (output && !id)
        rf_message_set(error, "sbatch gave no job id");
    free(output);
    return id;
}

bool rf_jobs_test(const struct rf_search *search, uint32_t world_size, struct rf_message *error)
{
    struct rf_strings words = {0};
    char *output;
    bool accepted;

    add_request(search, world_size, &words);
    rf_strings_add_copy(&words, "--test-only");
    rf_strings_add(&words, rf_format(SCRIPT_FILE, search->folder));
    output = run(&words, error);
    accepted = output != NULL;
    free(output);
    return accepted;
}

static char *mark_of(const struct rf_search *search, const struct rf_attempt *attempt)
{
    return rf_format("rankfit-%s-%u-%u-%u", search->id, attempt->candidate, attempt->rung,
                     attempt->tries);
}

uint32_t rf_jobs_submit_try(const struct rf_search *search, const struct rf_attempt *attempt,
                            struct rf_message *error)
{
    char *mark = mark_of(search, attempt),
         *name = rf_path_part(rf_candidate_of(search, attempt)->name);
    struct rf_strings words = {0};

    add_request(search, attempt->world_size, &words);
    rf_strings_add(&words, rf_format("--job-name=%s.rung%u", name, attempt->rung + 1));
    rf_strings_add(&words, rf_format("--comment=%s", mark));
    add_script(search, rf_log_path(search, attempt), search->definition->slurm[RF_KEY_MODULE],
               &words);
    rf_strings_add(&words, rf_format("%u", attempt->candidate));
    rf_strings_add(&words, rf_format("%u", attempt->rung));
    rf_strings_add(&words, rf_format("%u", attempt->tries));
    free(name);
    free(mark);
    return submit(&words, error);
}

uint32_t rf_jobs_submit_guard(const struct rf_search *search, struct rf_message *error)
{
    size_t size = sizeof("--dependency=") +
                  sizeof("?afterany:4294967295") * rf_search_count(search, RF_ATTEMPT_RUNNING);
    struct rf_text after = rf_text_in(rf_allocate(size, 1), size);
    struct rf_strings words = {0};
    const char *before = "--dependency=";

    for (size_t i = 0; i < rf_attempt_total(search); i++) {
        if (search->attempts[i].status == RF_ATTEMPT_RUNNING && search->attempts[i].job_id) {
            rf_text_add(&after, "%safterany:%u", before, search->attempts[i].job_id);
            before = "?";
        }
    }
    begin_sbatch(search, RF_KEY_QOS, &words);
    rf_strings_add(&words, after.data);
    rf_strings_add_copy(&words, "--job-name=rankfit-guard");
    rf_strings_add_copy(&words, "--time=5");
    rf_strings_add_copy(&words, "--mem=256M");
    add_script(search, rf_format(RF_EVENTS_FILE, search->folder), NULL, &words);
    return submit(&words, error);
}

char *rf_jobs_list(void)
{
    static const char *const command[] = {
        "squeue", "--me", "--all", "--states=all", "--noheader", "--format=%A %T %k", NULL};
    struct rf_message unused;

    return rf_query_finish(rf_query_start(command), &unused);
}

struct rf_span rf_jobs_state(const char *list, const struct rf_search *search,
                             struct rf_attempt *attempt)
{
    struct rf_span rest = rf_span_of(list), line, number, state, found = {"", 0};
    char *mark = mark_of(search, attempt);
    uint32_t id;

    while (!found.length && rf_span_next(&rest, "\n", &line)) {
        if (rf_span_next(&line, " ", &number) && rf_span_to_count(number, UINT32_MAX, &id) &&
            rf_span_next(&line, " ", &state) &&
            (attempt->job_id ? id == attempt->job_id : rf_span_is(line, mark))) {
            attempt->job_id = id;
            found = state;
        }
    }
    free(mark);
    return found;
}

void rf_jobs_cancel(const char *const *flags, const struct rf_strings *ids)
{
    struct rf_strings words = {0};
    struct rf_message unused; /* a job may have ended by now */

    if (!ids->count)
        return;
    rf_strings_add_copy(&words, "scancel");
    for (; *flags; flags++)
        rf_strings_add_copy(&words, *flags);
    rf_strings_add_all(&words, ids);
    free(run(&words, &unused));
}
