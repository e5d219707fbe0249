/* The signals that ask a program to stop: SIGINT, SIGTERM and SIGHUP. */
#ifndef BASE_STOP_SIGNALS_H
#define BASE_STOP_SIGNALS_H

#include <signal.h>

sigset_t stop_signals(void);

/* Those that this process should act on: under nohup, SIGHUP is not among them. */
sigset_t stop_signals_heeded(void);

#endif
