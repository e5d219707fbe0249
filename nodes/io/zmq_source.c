/* Events from another program, over ZeroMQ. */
#include <evloom/live.h>

#include "base/clock.h"
#include "live_clock.h"
#include "runtime/live/external_peer.h"

typedef struct {
    PeerOptions peering;
    LoomSensor sensor;
    bool live;
    LiveClock clock;
    LoomNode *node;
    ExternalPeer peer;
    LoomStream stream;
    LoomHeader last;
    BufferPool *pool;
} ZmqSource;

static const LoomOption options[] = {
    PEER_OPTIONS(ZmqSource),
    LOOM_SWITCH(ZmqSource, live, "live", "",
                "whether the events come as they happen; by default as the other program says"),
    LOOM_SIZE(ZmqSource, sensor, "sensor", "",
              "that of the program's uncut events; with live=true, the graph starts without it"),
    LIVE_HOLD_OPTION(ZmqSource),
    {0},
};

static double send_tick(void *state, int64_t t, double at)
{
    ZmqSource *self = state;
    self->last.flags = 0;
    return live_send_tick(self->node, &self->last, t, at);
}

static bool take_stream(ZmqSource *self, const Envelope *envelope, LoomError *error)
{
    const LoomStream *stream = &self->stream;
    if (!wire_take_stream(&self->peer.wire, envelope, &self->stream, error))
        return false;
    if (stream->kind != LOOM_EVENTS || !stream->width || !stream->height)
        return loom_fail(error, "expected a stream of events with a sensor's size");
    LoomSensor sensor = self->sensor;
    return !sensor.width ||
           (stream->width == sensor.width && stream->height == sensor.height &&
            !stream->window_us) ||
           loom_fail(error, "sensor is %dx%d, but the program sends %s of %dx%d", sensor.width,
                     sensor.height, stream->window_us ? "windows" : "events", stream->width,
                     stream->height);
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *output,
                  LoomError *error)
{
    (void)inputs;
    ZmqSource *self = state;
    Envelope envelope = {0};
    self->pool = buffer_pool_new(error);
    if (!self->pool || !peer_open(&self->peer, node, &self->peering, -1, error))
        return false;
    LoomSensor sensor = self->sensor;
    if (self->live && sensor.width)
        *output = (LoomStream){LOOM_EVENTS, sensor, .width = sensor.width, .height = sensor.height};
    else if (peer_receive(&self->peer, &envelope, error) && take_stream(self, &envelope, error))
        *output = self->stream;
    else
        return false;
    loom_unrepeatable(node);
    if (!loom_given(node, "live"))
        self->live = envelope.terms.live;
    if (!self->live)
        return true;
    loom_live(node);
    live_clock_start(&self->clock);
    self->node = node;
    self->clock.send_tick = self->stream.window_us ? NULL : send_tick;
    self->clock.owner = self;
    self->peer.idler = live_clock_idler(&self->clock);
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    ZmqSource *self = state;
    Envelope envelope = {0};
    if (!peer_receive(&self->peer, &envelope, error) && !self->peer.interrupted) {
        loom_end(node);
        return !self->peering.parent && live_cut_short(&self->clock, node, error);
    }
    if (envelope.type && !self->stream.kind) {
        live_clock_start(&self->clock);
        return take_stream(self, &envelope, error);
    }
    if (envelope.type == WIRE_END)
        peer_answer(&self->peer, WIRE_END);
    if (envelope.type == WIRE_END || !envelope.type) {
        loom_end(node);
        return true;
    }
    if (envelope.type != WIRE_MESSAGE)
        return loom_fail(error, "a packet of type %d came out of turn", envelope.type);
    LoomMessage message;
    if (!wire_take_message(&self->peer.wire, &envelope, &self->stream, self->pool, &message, error))
        return false;
    LoomEvents events = loom_events(&message);
    if (self->live)
        message.header.stamp_us = loom_stamp(
            node, events.count ? live_clock_hear(&self->clock, &events) : clock_seconds());
    self->last = message.header;
    if (!loom_send(node, 0, &message, error))
        return false;
    peer_answer(&self->peer, WIRE_CREDIT);
    return true;
}

static void stop(void *state)
{
    ZmqSource *self = state;
    peer_close(&self->peer);
    buffer_pool_close(self->pool);
}

static const LoomPort outputs[] = {
    {.name = "events", .kinds = LOOM_EVENTS, .about = "as the program gives them"},
    {0},
};

LOOM_NODE(zmq_source, ZmqSource, .about = "Takes events from another program, over ZeroMQ.",
          .outputs = outputs, .options = options, .start = start, .process = process, .stop = stop);
