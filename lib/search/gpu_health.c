#include "lib/search/gpu_health.h"

#include "lib/base/allocate.h"
#include "lib/search/folder.h"

static json_object *entry_of(struct rf_search *search, struct rf_span gpu)
{
    struct rf_message name = rf_message_of("%.*s", (int)gpu.length, gpu.at);
    json_object *entry = json_object_object_get(search->gpu_health, name.text);

    return json_object_is_type(entry, json_type_object)
               ? entry
               : rf_json_add_object(search->gpu_health, name.text);
}

static bool is_under(json_object *entry, enum rf_suspicion least)
{
    return rf_json_number(entry, "suspicion") >= least;
}

static bool has_worked(json_object *entry)
{
    return rf_json_number(entry, "has_worked") > 0;
}

static void set(json_object *entry, enum rf_suspicion suspicion)
{
    rf_json_add_count(entry, "suspicion", suspicion);
}

/* Takes the next GPU off the list, and returns NULL at its end. */
static json_object *next_entry(struct rf_search *search, struct rf_span *gpus)
{
    struct rf_span gpu;

    return rf_span_next(gpus, ",", &gpu) && gpu.length ? entry_of(search, gpu) : NULL;
}

void rf_health_note_success(struct rf_search *search, const char *gpus, const char *crash_gpus)
{
    json_object *entry;

    for (struct rf_span rest = rf_span_of(crash_gpus); (entry = next_entry(search, &rest));)
        if (rf_json_number(entry, "suspicion") == RF_GPU_SUSPECT)
            set(entry, RF_GPU_ACCUSED);
    for (struct rf_span rest = rf_span_of(gpus); (entry = next_entry(search, &rest));) {
        rf_json_add_count(entry, "has_worked", 1);
        set(entry, RF_GPU_CLEAR);
    }
}

bool rf_health_note_crash(struct rf_search *search, const char *gpu)
{
    json_object *entry = entry_of(search, rf_span_of(gpu));

    if (!is_under(entry, RF_GPU_ACCUSED)) {
        set(entry, RF_GPU_SUSPECT);
        return has_worked(entry);
    }
    if (!is_under(entry, RF_GPU_SET_ASIDE))
        rf_search_log(search, "GPU %s is set aside, as what fails on it runs elsewhere", gpu);
    set(entry, RF_GPU_SET_ASIDE);
    return false;
}

void rf_health_acquit(struct rf_search *search, const char *gpus)
{
    json_object *entry;

    for (struct rf_span rest = rf_span_of(gpus); (entry = next_entry(search, &rest));)
        if (has_worked(entry))
            set(entry, RF_GPU_CLEAR);
}

void rf_health_forgive(struct rf_search *search)
{
    json_object_iter gpu;

    json_object_object_foreachC(search->gpu_health, gpu)
    {
        if (is_under(gpu.val, RF_GPU_SUSPECT))
            set(gpu.val, RF_GPU_CLEAR);
    }
}

char *rf_health_list(const struct rf_search *search, enum rf_suspicion least)
{
    char *list = NULL;
    json_object_iter gpu;

    json_object_object_foreachC(search->gpu_health, gpu)
    {
        if (is_under(gpu.val, least))
            list = rf_join(list, ",", gpu.key);
    }
    return list ? list : rf_format("%s", "");
}
