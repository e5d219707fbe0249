#include "formats/hdf5_library.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum {
    REASON_BYTES = 200
};

Hdf5Library h5;

/* The library belongs to the process, and so must its lock and all that the lock guards. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static bool loaded;
static int depth;
static H5E_auto2_t hosts_printer;
static void *hosts_context;

bool hdf5_load(LoomError *error)
{
    static const char *const names[] = {HDF5_SYMBOLS(LIBRARY_NAME) NULL};
    pthread_mutex_lock(&lock);
    if (!loaded)
        loaded = library_load(HDF5_SONAME, names, &h5, error) &&
                 (h5.H5open() >= 0 || loom_fail(error, "the HDF5 library cannot start"));
    bool usable = loaded;
    pthread_mutex_unlock(&lock);
    return usable;
}

void hdf5_enter(void)
{
    pthread_mutex_lock(&lock);
    if (depth++)
        return;
    h5.H5Eget_auto2(H5E_DEFAULT, &hosts_printer, &hosts_context);
    h5.H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

void hdf5_leave(void)
{
    if (!--depth) {
        h5.H5Eclear2(H5E_DEFAULT);
        h5.H5Eset_auto2(H5E_DEFAULT, hosts_printer, hosts_context);
    }
    pthread_mutex_unlock(&lock);
}

static herr_t keep_reason(unsigned place, const H5E_error2_t *entry, void *reason)
{
    if (place == 0 && entry->desc)
        snprintf(reason, REASON_BYTES, "%s", entry->desc);
    return 0;
}

bool hdf5_fail(LoomError *error, const char *what)
{
    char reason[REASON_BYTES] = "it is damaged";
    h5.H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_reason, reason);
    /* A failed write gives a whole report, of which one part matters. */
    char *message = strstr(reason, "error message = '");
    if (message) {
        message += strlen("error message = '");
        message[strcspn(message, "'")] = '\0';
    }
    if (!strcasestr(reason, "version"))
        return loom_fail(error, "%s: %s", what, message ? message : reason);
    unsigned major = 0, minor = 0, release = 0;
    h5.H5get_libversion(&major, &minor, &release);
    return loom_fail(error,
                     "%s: this HDF5 library, %u.%u.%u, is too old for the file, or the file is "
                     "damaged (%s)",
                     what, major, minor, release, reason);
}
