/* Preloaded into a sandbox, it fails one allocation of rankfit's plugins in one of Slurm's
 * programs, and counts their leaks and crashes. each_allocation.py steers it through a shared file.
 *
 * An allocation is the plugins' if they make it, or libc does for them. Slurm's own abort when they
 * fail, and hwloc's and the dynamic loader's are not ours to handle. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
void __libc_free(void *ptr);

enum {
    MOST_FRAMES = 64,
    MOST_BLOCKS = 256
};

static struct control {
    char program[16];
    int failing;   /* counted from 1 */
    int stays_out; /* then all later ones fail too */
    atomic_int seen, failed, checks, leaks, crashes;
    char site[64]; /* of the call that failed, as addr2line takes it */
} * control;

static char program[sizeof(control->program)];
static int (*real_setenv)(const char *, const char *, int);
static void *_Atomic blocks[MOST_BLOCKS];
static atomic_int block_count;

#define PER_THREAD static _Thread_local __attribute__((tls_model("initial-exec")))
PER_THREAD bool is_looking, is_in_setenv, has_allocated;

enum owner {
    LIBC,
    PLUGIN,
    OTHER
};

static bool is_plugin(const char *path)
{
    return strstr(basename(path), "_rankfit.so") || strstr(basename(path), "rankfit_bind.so");
}

static enum owner owner_of(void *code, struct link_map **object)
{
    struct dl_find_object found;

    if (_dl_find_object(code, &found) != 0)
        return OTHER;
    *object = found.dlfo_link_map;
    if (strstr((*object)->l_name, "/libc.so") || strstr((*object)->l_name, "/failing_malloc.so"))
        return LIBC;
    return is_plugin((*object)->l_name) ? PLUGIN : OTHER;
}

static int holds_pointer(struct dl_phdr_info *object, size_t size, void *block)
{
    (void)size;
    for (int i = 0; is_plugin(object->dlpi_name) && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers */
        const void *start = (const void *)(object->dlpi_addr + segment->p_vaddr);

        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
            memmem(start, segment->p_memsz, &block, sizeof(block)))
            return 1;
    }
    return 0;
}

/* Once a hook has returned, a block that no variable of the plugins points to is lost. */
static void count_leaks(void)
{
    has_allocated = false;
    control->checks++;
    for (int i = 0; i < MOST_BLOCKS; i++) {
        void *block = blocks[i];

        if (block && !dl_iterate_phdr(holds_pointer, block)) {
            control->leaks++;
            blocks[i] = NULL;
            block_count--;
        }
    }
}

static bool is_loaders(void *code)
{
    Dl_info place;

    return dladdr(code, &place) && place.dli_sname && strncmp(place.dli_sname, "dl", 2) == 0;
}

/* The plugin's call that this allocation is for, or NULL. */
static void *find_call(void *caller, struct link_map **object)
{
    void *frames[MOST_FRAMES];
    bool through_libc_alone = true;
    int count;

    if (!has_allocated && owner_of(caller, object) == OTHER)
        return NULL;
    count = backtrace(frames, MOST_FRAMES);
    for (int i = 0; i < count; i++) {
        enum owner owner = owner_of(frames[i], object);

        if (owner == PLUGIN)
            return through_libc_alone && i > 0 && !is_loaders(frames[i - 1]) ? frames[i] : NULL;
        through_libc_alone &= owner == LIBC;
    }
    if (has_allocated)
        count_leaks();
    return NULL;
}

/* A step's tasks run side by side, so each counts for itself. */
static bool is_due(void)
{
    static int own_count;
    int seen = ++control->seen;

    if (strcmp(program, "slurmstepd") == 0)
        seen = ++own_count;
    return seen == control->failing ||
           (control->stays_out && control->failing && seen > control->failing);
}

enum verdict {
    PASS,
    TRACK,
    FAIL
};

/* That thread runs at any time, and no_memory_test.c fails what it allocates. */
static bool copies_cluster(void)
{
    char name[16] = "";

    prctl(PR_GET_NAME, name);
    return strcmp(name, "rankfit") == 0;
}

static enum verdict judge(void *caller)
{
    enum verdict verdict = PASS;
    struct link_map *object = NULL;
    int saved = errno;
    char *call;

    if (!control || is_looking || strcmp(program, control->program) != 0 || copies_cluster())
        return PASS;
    is_looking = true;
    call = find_call(caller, &object);
    if (call) {
        has_allocated = true;
        /* libc keeps what setenv allocates. */
        verdict = is_due() ? FAIL : is_in_setenv ? PASS : TRACK;
    }
    if (verdict == FAIL) {
        snprintf(control->site, sizeof(control->site), "%s %#zx", basename(object->l_name),
                 (size_t)call - object->l_addr - 1);
        control->failed++;
    }
    is_looking = false;
    errno = verdict == FAIL ? ENOMEM : saved;
    return verdict;
}

static bool swap_entry(void *old, void *new)
{
    for (int i = 0; i < MOST_BLOCKS; i++)
        if (atomic_compare_exchange_strong(&blocks[i], &(void *){old}, new))
            return true;
    return false;
}

static void *track(enum verdict verdict, void *block)
{
    if (verdict == TRACK && block) {
        if (!swap_entry(NULL, block))
            abort();
        block_count++;
    }
    return block;
}

static void forget(void *block)
{
    if (block && block_count && swap_entry(block, NULL))
        block_count--;
}

void *malloc(size_t size)
{
    enum verdict verdict = judge(__builtin_return_address(0));

    return verdict == FAIL ? NULL : track(verdict, __libc_malloc(size));
}

void *calloc(size_t nmemb, size_t size)
{
    enum verdict verdict = judge(__builtin_return_address(0));

    return verdict == FAIL ? NULL : track(verdict, __libc_calloc(nmemb, size));
}

void *realloc(void *ptr, size_t size)
{
    enum verdict verdict = judge(__builtin_return_address(0));

    if (verdict == FAIL)
        return NULL;
    forget(ptr);
    return track(verdict, __libc_realloc(ptr, size));
}

void free(void *ptr)
{
    forget(ptr);
    __libc_free(ptr);
}

int setenv(const char *name, const char *value, int replace)
{
    int status;

    if (!real_setenv)
        *(void **)&real_setenv = dlsym(RTLD_NEXT, "setenv");
    is_in_setenv = true;
    status = real_setenv(name, value, replace);
    is_in_setenv = false;
    return status;
}

/* The plugin starts processes whose status no user sees. */
static void count_crash(int number)
{
    control->crashes++;
    raise(number);
}

__attribute__((constructor)) static void start(void)
{
    const struct sigaction once = {.sa_handler = count_crash, .sa_flags = SA_RESETHAND};
    const char *path = getenv("FAILING_MALLOC_CONTROL");
    int file = path ? open(path, O_RDWR) : -1;
    void *shared;

    if (file < 0)
        return;
    backtrace(&shared, 1); /* its first call loads a library */
    snprintf(program, sizeof(program), "%s", program_invocation_short_name);
    shared = mmap(NULL, sizeof(*control), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (shared == MAP_FAILED)
        abort();
    control = shared;
    sigaction(SIGSEGV, &once, NULL);
    sigaction(SIGBUS, &once, NULL);
    sigaction(SIGABRT, &once, NULL);
}
