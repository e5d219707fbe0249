/* Small arithmetic that every folder needs. */
#ifndef BASE_NUMBERS_H
#define BASE_NUMBERS_H

/* These evaluate their arguments twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(value, unit) (((value) + (unit)-1) / (unit))
#define ROUND_UP(value, unit) (DIVIDE_UP(value, unit) * (unit))

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#endif
