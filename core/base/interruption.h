/* Lets an interrupt end a source's wait for input that may never come. */
#ifndef BASE_INTERRUPTION_H
#define BASE_INTERRUPTION_H

#include <stdbool.h>

/* From now on this thread's waits for input end once `bell` is readable. */
void interruption_listen(int bell);

/* This thread's bell, or -1, which poll() passes over. */
int interruption_bell(void);

/* Waits, without a core, until the descriptor can be read. False if the bell has rung. */
bool interruption_await_input(int descriptor);

#endif
