/* Reads the candidates of a search file: first every point of `grid`, then each entry of
 * `candidates`. Each gets a name of its own, and must keep the global batch at some world size. */
#pragma once

#include "lib/search/definition.h"
#include "lib/search/yaml_reader.h"

/* Call it once the rest of `definition` is there. */
bool rf_candidates_read(struct rf_yaml *yaml, yaml_node_t *grid, yaml_node_t *list,
                        struct rf_definition *definition);

/* Refuses a name that is not one line of printable text. */
bool rf_name_check(struct rf_yaml *yaml, size_t line, const char *name);
