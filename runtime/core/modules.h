/* The backends are shared modules, so that librankfit itself needs neither MPI nor CUDA. They are
 * loaded on first use from the folder that librankfit is in, and never unloaded. */
#ifndef RANKFIT_MODULES_H
#define RANKFIT_MODULES_H

#include "backend.h"

rankfit_status load_backend(const char *name, const struct backend **backend);

/* Gives the table that the module of the CUDA kernels exports as `symbol`. A table begins with its
 * version. `loaded` is a static variable of the caller's, which keeps it for the next call. */
rankfit_status load_kernels(const char *symbol, const void *_Atomic *loaded);

#endif
