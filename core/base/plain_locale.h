/*
 * The library reads and writes numbers, and compares names, as the C locale does, whichever the
 * program has set. Each public function that does so, and each thread that works for a node, enters
 * it.
 */
#ifndef BASE_PLAIN_LOCALE_H
#define BASE_PLAIN_LOCALE_H

#include <locale.h>

/* For this thread alone. Give the result to uselocale() to leave it again. */
static inline locale_t plain_locale_enter(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); /* glibc allocates none for "C" */
}

#endif
