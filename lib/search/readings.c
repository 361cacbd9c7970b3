#include "lib/search/readings.h"

#include <math.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/search/folder.h"

/* With the id, a search that starts over in this folder finds none. */
static struct rf_path path_of(const struct rf_search *search, uint32_t rung)
{
    return rf_path_of("%s/candidates/rung%u-%s.json", search->folder, rung + 1, search->id);
}

/* Returns NULL if the file is there and cannot be read. */
static json_object *load(const struct rf_search *search, uint32_t rung, struct rf_message *error)
{
    struct rf_path path = path_of(search, rung);

    return access(path.text, F_OK) == 0 ? rf_json_load(path.text, RF_LARGEST_RESULT, error)
                                        : json_object_new_object();
}

static json_object *entry_of(json_object *readings, uint32_t candidate)
{
    return json_object_object_get(readings, rf_message_of("%u", candidate + 1).text);
}

static void rank(const struct rf_definition *definition, json_object *readings, uint32_t candidate,
                 bool with_baselines, struct rf_reading *reading)
{
    struct rf_score *scores = rf_allocate(definition->candidate_count, sizeof(*scores));
    uint32_t promoted;

    reading->place = reading->count = 0;
    for (uint32_t i = 0; i < definition->candidate_count; i++) {
        double metric = rf_json_number(entry_of(readings, i), "metric");

        if (isfinite(metric) && (with_baselines || !definition->candidates[i].is_fixed))
            scores[reading->count++] = (struct rf_score){i, metric};
    }
    rf_scores_sort(scores, reading->count, definition->maximise);
    promoted = rf_promoted_count(&definition->algorithm.promotion, reading->count);
    for (uint32_t i = 0; i < reading->count; i++)
        if (scores[i].candidate == candidate)
            reading->place = i + 1;
    reading->goes_on = reading->place <= promoted;
    free(scores);
}

bool rf_reading_store(const struct rf_search *search, uint32_t candidate, uint32_t rung,
                      struct rf_reading *reading, struct rf_message *error)
{
    int lock = rf_folder_lock(search->folder, RF_LOCK_READINGS, true, error);
    json_object *readings = lock < 0 ? NULL : load(search, rung, error);
    bool is_stored = false;

    if (readings) {
        json_object *entry = rf_json_add_object(readings, rf_message_of("%u", candidate + 1).text);

        rf_json_add_number(entry, "metric", reading->metric);
        rf_json_add_measure(entry, "seconds", reading->seconds);
        rf_json_add_text(entry, "note", reading->note.text[0] ? reading->note.text : NULL);
        rank(search->definition, readings, candidate, false, reading);
        rf_json_add_count(entry, "goes_on", reading->goes_on);
        is_stored = rf_json_save(path_of(search, rung).text, readings, error);
    }
    if (lock >= 0)
        close(lock);
    return is_stored;
}

bool rf_readings_exist(const struct rf_search *search)
{
    return access(path_of(search, 0).text, F_OK) == 0;
}

bool rf_reading_is_beaten(const struct rf_search *search, uint32_t candidate)
{
    struct rf_reading reading;
    json_object *readings =
        load(search, search->definition->algorithm.rung_count - 1, &reading.note);

    rank(search->definition, readings, candidate, true, &reading);
    json_object_put(readings);
    return reading.place > 1;
}

struct rf_attempt *rf_readings_apply(struct rf_search *search, struct rf_attempt *attempt)
{
    for (;; attempt++) {
        struct rf_message unused;
        json_object *readings = load(search, attempt->rung, &unused);
        json_object *entry = entry_of(readings, attempt->candidate);
        bool goes_on = rf_json_number(entry, "goes_on") > 0 &&
                       attempt->rung + 1 < search->definition->algorithm.rung_count;

        if (goes_on)
            attempt[1] = (struct rf_attempt){attempt->candidate,
                                             attempt->rung + 1,
                                             attempt->status,
                                             attempt->world_size,
                                             .job_id = attempt->job_id,
                                             .started = attempt->started,
                                             .alone_size = attempt->alone_size};
        if (isfinite(rf_json_number(entry, "metric"))) {
            const char *note = rf_json_text(entry, "note");

            attempt->status = RF_ATTEMPT_DONE;
            attempt->metric = rf_json_number(entry, "metric");
            attempt->seconds = fmax(rf_json_number(entry, "seconds"), 0);
            free(attempt->reason);
            attempt->reason = note ? rf_format("%s", note) : NULL;
        }
        json_object_put(readings);
        if (!goes_on)
            return attempt;
    }
}
