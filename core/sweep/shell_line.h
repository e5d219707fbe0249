/* A command as a person would type it, for logs and pages. Nothing here runs it. */
#ifndef SWEEP_SHELL_LINE_H
#define SWEEP_SHELL_LINE_H

#include "base/memory.h"

/* Joins the words up to a NULL, with quotes where a shell needs them. */
const char *shell_line(const char *const *words, Arena *arena, LoomError *error);

#endif
