#pragma once

#include "lib/search/definition.h"
#include "lib/search/yaml_reader.h"

/* Reads a search file's `grid` and `candidates`, once the rest of `definition` is there. */
bool rf_candidates_read(struct rf_yaml *yaml, yaml_node_t *grid, yaml_node_t *list,
                        struct rf_definition *definition);

/* A name is one line of text. */
bool rf_name_check(struct rf_yaml *yaml, size_t line, const char *name);
