#include "lib/search/order.h"

#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/json_values.h"
#include "lib/base/path.h"

#define ORDER_FILE "%s/state-order.json"

enum {
    LARGEST_ORDER = 32 << 20
};

static json_object *numbers_of(const struct rf_definition *definition)
{
    json_object *numbers = json_object_new_object();

    for (uint32_t i = 0; i < definition->candidate_count; i++)
        rf_json_add_count(numbers, definition->candidates[i].name, i + 1);
    return numbers;
}

static int by_number(const void *left, const void *right)
{
    const struct rf_candidate *a = left, *b = right;

    return RF_COMPARE(a->place, b->place);
}

static void sort(struct rf_definition *definition, json_object *numbers)
{
    for (uint32_t i = 0; i < definition->candidate_count; i++) {
        int number =
            json_object_get_int(json_object_object_get(numbers, definition->candidates[i].name));

        definition->candidates[i].place = number > 0 ? (uint32_t)number : RF_MAX_CANDIDATES + 1 + i;
    }
    qsort(definition->candidates, definition->candidate_count, sizeof(struct rf_candidate),
          by_number);
    rf_definition_label(definition);
}

void rf_order_follow(struct rf_definition *definition, const struct rf_definition *earlier)
{
    json_object *numbers = numbers_of(earlier);

    sort(definition, numbers);
    json_object_put(numbers);
}

bool rf_order_load(const char *folder, struct rf_definition *definition, struct rf_message *error)
{
    struct rf_path path = rf_path_of(ORDER_FILE, folder);
    json_object *order;

    if (access(path.text, F_OK) != 0)
        return true;
    order = rf_json_load(path.text, LARGEST_ORDER, error);
    if (!order)
        return RF_FAIL(error, "%s: %s; restore it, or use another folder", folder, error->text);
    sort(definition, json_object_object_get(order, "numbers"));
    for (uint32_t rung = 0; rung < definition->algorithm.rung_count; rung++)
        definition->finals[rung] =
            (uint32_t)json_object_get_int(rf_json_item(order, "finals", rung));
    json_object_put(order);
    return true;
}

bool rf_order_save(const char *folder, const struct rf_definition *definition,
                   struct rf_message *error)
{
    json_object *order = json_object_new_object(), *finals = rf_json_add_array(order, "finals");

    for (uint32_t rung = 0; rung < definition->algorithm.rung_count && definition->finals[rung];
         rung++)
        json_object_array_add(finals, json_object_new_int64(definition->finals[rung]));
    json_object_object_add(order, "numbers", numbers_of(definition));
    return rf_json_save(rf_path_of(ORDER_FILE, folder).text, order, error);
}
