/* Another program, started without a shell. */
#ifndef BASE_PROGRAM_H
#define BASE_PROGRAM_H

#include <evloom/node.h>
#include <sys/types.h>

/* Ctrl-C does not reach it, so that it can complete its work while a run drains. */
typedef struct Program Program;

/*
 * `arguments` ends with NULL, and the first is looked for on PATH. The program reads what
 * program_write() gives it, shares our standard output, and has its standard error kept for ours.
 */
Program *program_start(const char *const *arguments, LoomError *error);

/*
 * A program of our own. It shares all that we inherited, and `shared` as well, under the same
 * numbers. The variable EVLOOM_LINE gives the number of its end of the line.
 */
Program *program_start_partner(const char *const *arguments, int shared, LoomError *error);

/* Whether this process has never had a second thread, and so can be forked safely. */
bool process_can_fork(void);

/* A partner that is a fork, with the descriptors that exec would leave. `body` is its main(). */
Program *program_fork_partner(int (*body)(void), int shared, LoomError *error);

/* In a partner: its end of the line, or -1. */
int program_own_line(void);

pid_t program_id(const Program *program);

/* By a signal; a process that a debugger holds is not. */
bool process_is_stopped(pid_t id);

/* Our end of the line: a socket that becomes readable when the program ends. */
int program_line(const Program *program);

/* If the program has ended, this fails as program_finish() would. It raises no SIGPIPE. */
bool program_write(Program *program, const void *bytes, size_t count, LoomError *error);

/* Ends its input and waits. A failure gives its status or signal, and its last words. */
bool program_finish(Program *program, LoomError *error);

/* Kills the program if it still runs. NULL is harmless. */
void program_close(Program *program);

#endif
