/* The backends are shared modules, so that librankfit itself needs neither MPI nor CUDA. They are
 * loaded on first use from the folder that librankfit is in, and never unloaded. */
#ifndef RANKFIT_MODULES_H
#define RANKFIT_MODULES_H

#include "backend.h"

rankfit_status load_backend(const char *name, const struct backend **backend);

/* Where the modules are. */
const char *module_folder(void);

#endif
