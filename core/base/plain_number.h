/* Numbers as files write them, whatever locale the program that embeds the library has set. */
#ifndef BASE_PLAIN_NUMBER_H
#define BASE_PLAIN_NUMBER_H

/* As strtold() in the C locale. */
long double plain_number(const char *text, char **end);

#endif
