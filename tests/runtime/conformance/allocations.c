#include "allocations.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local bool counting;
static _Thread_local int count;

void allocations_start(void)
{
    counting = true;
    count = 0;
}

int allocations_stop(void)
{
    counting = false;
    return count;
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
bool allocations_are_counted(void)
{
    return false;
}
#else
bool allocations_are_counted(void)
{
    return true;
}

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

/* What MPI and NCCL allocate inside an operation is not the library's to avoid. */
static void note(const void *caller)
{
    Dl_info place;

    if (counting && dladdr(caller, &place) && strstr(basename(place.dli_fname), "librankfit"))
        count++;
}

void *malloc(size_t size)
{
    note(__builtin_return_address(0));
    return __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    note(__builtin_return_address(0));
    return __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    note(__builtin_return_address(0));
    return __libc_realloc(ptr, size);
}

void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    note(__builtin_return_address(0));
    return __builtin_mul_overflow(nmemb, size, &size) ? NULL : __libc_realloc(ptr, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    note(__builtin_return_address(0));
    return __libc_memalign(alignment, size);
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    note(__builtin_return_address(0));
    *memptr = __libc_memalign(alignment, size);
    return *memptr ? 0 : ENOMEM;
}
#endif
