#include "lib/report/summary/summary_file.h"

#include <errno.h>
#include <fcntl.h>
#include <json_visit.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/clock.h"
#include "lib/report/verdict/verdict.h"

#define STYLE (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)
#define LARGEST_AMOUNT 1e18

enum {
    FORMAT = 1,
    HEAD_BYTES = 8192, /* Its five texts have 512 bytes each at most, and twice that if quoted. */
    MODE = 0640
};

#define MEMBER(name) #name, offsetof(struct rf_summary, name)

static const struct member {
    const char *key;
    size_t offset;
} texts[] = {{MEMBER(cluster)},    {MEMBER(name)},     {MEMBER(partition)},
             {MEMBER(submit_dir)}, {MEMBER(training)}, {MEMBER(diagnosis)}},
  amounts[] = {{MEMBER(start)},           {MEMBER(end)},          {MEMBER(gpus)},
               {MEMBER(planned_workers)}, {MEMBER(lost_seconds)}, {MEMBER(suggested_workers)},
               {MEMBER(cpus_for_auto)},   {MEMBER(joules)}};

static const char *const states[] = {
    [RF_JOB_ENDED] = "ended", [RF_JOB_CUT_SHORT] = "cut_short", [RF_JOB_RUNNING] = "running"};

static void *member_of(struct rf_summary *summary, struct member member)
{
    return (char *)summary + member.offset;
}

void rf_summary_clear(struct rf_summary *summary)
{
    for (size_t i = 0; i < RF_COUNT_OF(texts); i++)
        free(*(char **)member_of(summary, texts[i]));
    *summary = (struct rf_summary){0};
}

/* What was not measured is left out, as the totals spend most of their time on parsing. */
static void add_amount(json_object *object, const char *key, double value)
{
    if (isfinite(value))
        rf_json_add_measure(object, key, value);
}

static void add_ledger(json_object *object, struct rf_ledger ledger)
{
    json_object *parts = rf_json_add_object(object, "ledger");
    json_object *steady = rf_json_add_object(object, "steady");

    add_amount(parts, "total", ledger.total);
    for (size_t i = 0; i < RF_COUNT_OF(ledger.parts); i++)
        add_amount(parts, rf_ledger_parts[i].key, ledger.parts[i]);
    for (size_t i = 0; i < RF_TRAINING_FIELDS; i++)
        add_amount(steady, rf_training_fields[i].key, *rf_training_field(&ledger.steady, i));
}

static json_object *head_as_json(const struct rf_summary_head *head)
{
    struct rf_summary summary = head->summary;
    json_object *object = json_object_new_object();

    rf_json_add_count(object, "format", FORMAT);
    rf_json_add_count_or_null(object, "job_id", summary.id);
    rf_json_add_text(object, "state", states[summary.state]);
    for (size_t i = 0; i < RF_COUNT_OF(texts); i++)
        rf_json_add_text(object, texts[i].key, *(char **)member_of(&summary, texts[i]));
    for (size_t i = 0; i < RF_COUNT_OF(amounts); i++)
        add_amount(object, amounts[i].key, *(double *)member_of(&summary, amounts[i]));
    add_ledger(object, summary.ledger);
    json_object_object_add(object, "pruned", json_object_new_boolean(summary.is_pruned));
    json_object_object_add(object, "settled", json_object_new_boolean(head->is_settled));
    rf_json_add_count(object, "entries", head->stamp.entries);
    rf_json_add_count(object, "bytes", head->stamp.bytes);
    rf_json_add_count(object, "changed", head->stamp.changed);
    return object;
}

static double amount_in(json_object *object, const char *key)
{
    double value = rf_json_number(object, key);

    return value >= 0 && value < LARGEST_AMOUNT ? value : NAN;
}

static bool flag_in(json_object *object, const char *key)
{
    return json_object_get_boolean(json_object_object_get(object, key));
}

static uint64_t count_in(json_object *object, const char *key)
{
    return (uint64_t)json_object_get_int64(json_object_object_get(object, key));
}

static struct rf_ledger ledger_in(json_object *object)
{
    json_object *parts = json_object_object_get(object, "ledger");
    json_object *steady = json_object_object_get(object, "steady");
    struct rf_ledger ledger = rf_ledger_empty();

    ledger.total = fmax(amount_in(parts, "total"), 0);
    for (size_t i = 0; i < RF_COUNT_OF(ledger.parts); i++)
        ledger.parts[i] = amount_in(parts, rf_ledger_parts[i].key);
    for (size_t i = 0; i < RF_TRAINING_FIELDS; i++)
        *rf_training_field(&ledger.steady, i) = amount_in(steady, rf_training_fields[i].key);
    return ledger;
}

static struct rf_summary_head head_in(json_object *object, uid_t user)
{
    struct rf_summary_head head = {
        {.id = count_in(object, "job_id") < RF_UNSET ? (uint32_t)count_in(object, "job_id") : 0,
         .user = user,
         .state = rf_json_text_is(object, "state", "ended") ? RF_JOB_ENDED : RF_JOB_CUT_SHORT,
         .ledger = ledger_in(object),
         .is_pruned = flag_in(object, "pruned")},
        {count_in(object, "entries"), count_in(object, "bytes"), count_in(object, "changed")},
        flag_in(object, "settled")};

    if (!rf_diagnosis_title(rf_json_text(object, "diagnosis")))
        rf_json_add_text(object, "diagnosis", "unknown");
    for (size_t i = 0; i < RF_COUNT_OF(texts); i++) {
        const char *text = rf_json_text(object, texts[i].key);

        *(char **)member_of(&head.summary, texts[i]) =
            text ? rf_format("%s", rf_message_of("%s", text).text) : NULL;
    }
    for (size_t i = 0; i < RF_COUNT_OF(amounts); i++)
        *(double *)member_of(&head.summary, amounts[i]) = amount_in(object, amounts[i].key);
    return head;
}

/* Reads up to `size` - 1 bytes, and ends them with a NUL. A pipe neither blocks nor is read. */
static bool read_start(DIR *job, char *text, size_t size)
{
    int file = openat(dirfd(job), RF_SUMMARY_FILE,
                      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t length = file < 0 ? -1 : pread(file, text, size - 1, 0);

    if (file >= 0)
        close(file);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static json_object *parse(const char *text)
{
    json_object *object = json_tokener_parse(text);

    if (rf_json_number(object, "format") == FORMAT)
        return object;
    json_object_put(object);
    return NULL;
}

bool rf_summary_file_read(DIR *job, struct rf_summary_head *head)
{
    char text[HEAD_BYTES], *end = read_start(job, text, sizeof(text)) ? strstr(text, ",\n") : NULL;
    struct stat status;
    json_object *object;

    if (!end || fstat(dirfd(job), &status) != 0)
        return false;
    memcpy(end, "}", sizeof("}"));
    object = parse(text);
    if (!object)
        return false;
    *head = head_in(object, status.st_uid);
    json_object_put(object);
    return true;
}

static int make_printable(json_object *value, int flags, json_object *parent, const char *key,
                          size_t *index, void *unused) /* NOLINT(readability-non-const-parameter) */
{
    (void)flags, (void)parent, (void)key, (void)index, (void)unused;
    if (json_object_is_type(value, json_type_string))
        json_object_set_string(value, rf_message_of("%s", json_object_get_string(value)).text);
    return JSON_C_VISIT_RETURN_CONTINUE;
}

json_object *rf_summary_file_load(DIR *job)
{
    size_t size = RF_SUMMARY_BYTES + 2 * HEAD_BYTES;
    char *text = rf_allocate(size, 1);
    json_object *object = read_start(job, text, size) ? parse(text) : NULL;

    free(text);
    json_c_visit(object, 0, make_printable, NULL);
    return object;
}

size_t rf_summary_report_bytes(json_object *report)
{
    return strlen(json_object_to_json_string_ext(report, STYLE));
}

/* A write beyond `ulimit -f` would end the process with SIGXFSZ. */
static bool may_write(size_t bytes)
{
    struct rlimit limit;

    errno = EFBIG;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes <= limit.rlim_cur;
}

bool rf_summary_file_seal(DIR *job)
{
    static const char unsealed[] = ",\"pruned\":false", sealed[] = ",\"pruned\":true ";
    char text[HEAD_BYTES];
    const char *at = read_start(job, text, sizeof(text)) ? strstr(text, unsealed) : NULL;
    int file =
        at && may_write(sizeof(text))
            ? openat(dirfd(job), RF_SUMMARY_FILE, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
            : -1;
    bool written = file >= 0 &&
                   pwrite(file, sealed, strlen(sealed), at - text) == (ssize_t)strlen(sealed) &&
                   fsync(file) == 0 && fsync(dirfd(job)) == 0;

    return file >= 0 && close(file) == 0 && written;
}

/* A summary that a crash has emptied is made again, so only sealing waits for the disk. */
static bool write_draft(DIR *job, const char *name, const char *text)
{
    size_t length = strlen(text);
    int file = may_write(length)
                   ? openat(dirfd(job), name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, MODE)
                   : -1;
    bool written;

    if (file < 0)
        return false;
    fchmod(file, MODE); /* whatever the umask: the folder's mode protects it */
    errno = ENOSPC;     /* A short write names no cause. */
    written = write(file, text, length) == (ssize_t)length;
    return close(file) == 0 && written;
}

bool rf_summary_file_write(DIR *job, const struct rf_summary_head *head, json_object *report)
{
    struct rf_message draft = rf_message_of(RF_SUMMARY_FILE ".%d-%.6f", (int)getpid(), rf_now());
    struct stat status;
    json_object *object;
    const char *first;
    char *text;
    bool written;
    int error;

    errno = EPERM;
    if (fstat(dirfd(job), &status) != 0 || status.st_uid != geteuid())
        return false;
    object = head_as_json(head);
    first = json_object_to_json_string_ext(object, STYLE);
    text = rf_format("%.*s,\n\"report\":%s}\n", (int)strlen(first) - 1, first,
                     json_object_to_json_string_ext(report, STYLE));
    written = write_draft(job, draft.text, text) &&
              renameat(dirfd(job), draft.text, dirfd(job), RF_SUMMARY_FILE) == 0;
    error = errno;
    if (!written)
        unlinkat(dirfd(job), draft.text, 0);
    futimens(dirfd(job), (struct timespec[]){{0, UTIME_OMIT}, status.st_mtim});
    json_object_put(object);
    free(text);
    errno = error;
    return written;
}
