/* Shared libraries that are loaded only when a file needs them, since they slow a start. */
#ifndef BASE_LIBRARY_H
#define BASE_LIBRARY_H

#include <evloom/node.h>

/* For a list of symbols: each as a member of a struct of pointers, and as a name. */
#define LIBRARY_MEMBER(symbol) __typeof__(symbol) *(symbol);
#define LIBRARY_NAME(symbol) LIBRARY_QUOTED(symbol),
#define LIBRARY_QUOTED(symbol) #symbol

/* Fills a struct of pointers, one for each name up to NULL. The library stays loaded. */
bool library_load(const char *file, const char *const *names, void *pointers, LoomError *error);

#endif
