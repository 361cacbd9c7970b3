/* Tells a running job's alarms in its output, each once per job.
 *
 * Several monitors may speak for one job, as under salloc. So what has been told, and when somebody
 * last looked, is kept in small files in the job's folder. */
#pragma once

#include <stdbool.h>

/* Looks at the records in `folder`, and writes what is new to `output`, which may be a descriptor
 * of O_PATH. With `is_quiet` it only completes the job's records. */
void rf_notices_tell(const char *folder, int output, bool is_quiet);
