/* Another program, started without a shell. */
#ifndef BASE_PROGRAM_H
#define BASE_PROGRAM_H

#include <evloom/node.h>

/* Ctrl-C does not reach it, so that it can complete its work while a run drains. */
typedef struct Program Program;

/*
 * `arguments` ends with NULL, and the first is looked for on PATH. The program reads what
 * program_write() gives it, shares our standard output, and has its standard error kept for ours.
 */
Program *program_start(const char *const *arguments, LoomError *error);

/*
 * A program of our own. It shares all that we inherited, and `shared` as well, under the same
 * numbers. The variable EVLOOM_SOCKET gives the number of its end of the socket pair.
 */
Program *program_start_partner(const char *const *arguments, int shared, LoomError *error);

/* In a partner: its end of the socket pair, or -1. */
int program_own_socket(void);

/* Our end of the socket pair, which becomes readable when the program ends. */
int program_socket(const Program *program);

/* If the program has ended, this fails as program_finish() would. It raises no SIGPIPE. */
bool program_write(Program *program, const void *bytes, size_t count, LoomError *error);

/* Ends its input and waits. A failure gives its status or signal, and its last words. */
bool program_finish(Program *program, LoomError *error);

/* Kills the program if it still runs. NULL is harmless. */
void program_close(Program *program);

#endif
