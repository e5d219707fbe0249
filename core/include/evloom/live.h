/* For sources whose input is no file. loom_live(), in node.h, says that a stream is live. */
#ifndef EVLOOM_LIVE_H
#define EVLOOM_LIVE_H

#include <evloom/node.h>

#pragma GCC visibility push(default)

/*
 * In a source's `start`: its input cannot be read again, as a pipe's cannot. If a signal then cuts
 * the run short, each output is kept as PATH.partial. A live stream has no need of this.
 */
void loom_unrepeatable(LoomNode *node);

/* A camera has failed. Call loom_end() too: the outputs are completed, and then the run fails. */
void loom_cut_short(LoomNode *node, const LoomError *cause);

/* Seconds of this host's steady clock. */
double loom_now(void);

/*
 * Waits, and lets other nodes have its core, until a descriptor is readable or it is that time.
 * They may be -1 and INFINITY, and `readable` NULL. False if the run is interrupted first:
 * `process` should return true.
 */
bool loom_wait(int descriptor, double until, bool *readable);

/* When events arrived, by loom_now(), as the header's stamp_us; and back, on any host. */
int32_t loom_stamp(LoomNode *node, double time);
double loom_time_of_stamp(LoomNode *node, int32_t stamp_us);

/*
 * While its camera is silent, a source closes windows by ticks: messages without events, whose
 * t_start and t_end are the camera's time. This gives the seconds from its time `t` until the next
 * tick is of use: 0 if that is unknown, and INFINITY if none is.
 */
bool loom_until_deadline(LoomNode *node, int64_t t, double *seconds, LoomError *error);

/* Asks for ticks at the times that are phase_us modulo window_us. windows.h does this itself. */
void loom_set_deadline(LoomNode *node, int64_t window_us, int64_t phase_us);

#pragma GCC visibility pop

#endif
