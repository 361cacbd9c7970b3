/* `rankfit doctor` checks this machine's part of the installation, and changes nothing. It gathers
 * the facts once, runs the checks in order, and shows their findings as text or as JSON. */
#pragma once

#include "lib/base/json_values.h"
#include "lib/doctor/checks.h"

/* `machine` has what the command line gave. Clear both afterwards. */
struct rf_findings rf_doctor_run(struct rf_installation *machine);

void rf_doctor_write_text(const struct rf_installation *machine, const struct rf_findings *findings,
                          FILE *out);
json_object *rf_doctor_json(const struct rf_installation *machine,
                            const struct rf_findings *findings);
