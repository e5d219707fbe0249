/*
 * A stretch of a file in memory. Where the file loses its pages, because another program shortens
 * it or its disk fails, they read as zeros and raise no SIGBUS. Any other SIGBUS goes to the
 * earlier handler.
 */
#ifndef FORMATS_MAPPING_H
#define FORMATS_MAPPING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Mapping Mapping;

/* For main(): installs that handler, which is not the library's to do. Else nothing is mapped. */
void mapping_allow(void);

/* Sets `*first` to the byte at `offset`. With NULL the caller must read the file in another way. */
Mapping *mapping_new(int descriptor, int64_t offset, size_t bytes, const uint8_t **first);

/* Whether some of it has been read as zeros. */
bool mapping_is_spoilt(const Mapping *mapping);

void mapping_free(Mapping *mapping);

#endif
