/* What a stored search adds to its file, in state-order.json: the order in which its candidates
 * came, and the final target of each rung that had begun before the rungs were changed. */
#pragma once

#include "lib/search/definition.h"

/* Puts the candidates that `earlier` has too in front, in its order. */
void rf_order_follow(struct rf_definition *definition, const struct rf_definition *earlier);

/* A folder without that file has the search file's own order. */
bool rf_order_load(const char *folder, struct rf_definition *definition, struct rf_message *error);
bool rf_order_save(const char *folder, const struct rf_definition *definition,
                   struct rf_message *error);
