/* How the processes of a crew find each other, and make sure that they mean the same run. */
#ifndef RUNTIME_MEETING_H
#define RUNTIME_MEETING_H

#include "runtime/crew.h"

/*
 * Returns when all have come to the first process, or, in the others, when it has welcomed them.
 * It fails if the crew's bell rings before.
 */
bool meeting_hold(Crew *crew, LoomError *error);

/* The first process sends the others their weights, and tells them where all listen. */
bool meeting_welcome(Crew *crew, const Stored *stored, LoomError *error);

/* Takes a note that came before the meeting was over, or from a stranger, whose `process` is -1. */
void meeting_hear(Crew *crew, const Note *note, int process);

#endif
