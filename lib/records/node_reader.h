/* Reads what monitors say of their node and its GPUs. Several monitors may see one node, at the
 * same time or one after another. So each adds items of its own, and these are joined in the end.
 */
#pragma once

#include "lib/records/record_file.h"
#include "lib/records/records.h"

/* These read a `gpu` and a `node` line. It has totals, and replaces an item from `first` on, which
 * is of the same monitor. */
void rf_device_line_read(struct rf_records *records, size_t first,
                         const struct rf_record_file *lines, const char *node, bool by_script);
void rf_node_line_read(struct rf_records *records, size_t first, const struct rf_record_file *lines,
                       const char *node);

/* Leaves each node and each GPU once. */
void rf_records_join_nodes(struct rf_records *records);
void rf_records_clear_nodes(struct rf_records *records);
