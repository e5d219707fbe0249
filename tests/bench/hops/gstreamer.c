/*
 * A timed hop in GStreamer: gstreamer queue|shm BYTES COUNT PAUSE_US. Bare pads stand at both
 * ends, and buffers come from a pool in the memory that the element offers, so nothing is copied.
 */
#include <gst/gst.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stamps.h"

typedef struct {
    guint bytes, count, pause_us, received;
    Stamps *stamps;
    sem_t done;
} Hop;

static GstElement *make(const char *description)
{
    gst_init(NULL, NULL);
    GstElement *element = gst_parse_launch(description, NULL);
    if (!element)
        g_error("cannot make %s", description);
    return element;
}

static GstFlowReturn receive_one(GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
    (void)parent;
    Hop *hop = gst_pad_get_element_private(pad);
    GstMapInfo map;
    gst_buffer_map(buffer, &map, GST_MAP_READ);
    hop->stamps[hop->received++] = read_stamp(map.data);
    gst_buffer_unmap(buffer, &map);
    gst_buffer_unref(buffer);
    if (hop->received == hop->count)
        sem_post(&hop->done);
    return GST_FLOW_OK;
}

static gboolean accept_event(GstPad *pad, GstObject *parent, GstEvent *event)
{
    (void)pad, (void)parent;
    gst_event_unref(event);
    return TRUE;
}

static void receive_from(GstElement *element, Hop *hop)
{
    GstPad *pad = gst_pad_new(NULL, GST_PAD_SINK);
    gst_pad_set_element_private(pad, hop);
    gst_pad_set_chain_function(pad, receive_one);
    gst_pad_set_event_function(pad, accept_event);
    gst_pad_set_active(pad, TRUE);
    gst_pad_link(gst_element_get_static_pad(element, "src"), pad);
}

static GstBufferPool *negotiate(GstPad *pad, guint bytes)
{
    GstCaps *caps = gst_caps_new_empty_simple("application/octet-stream");
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_BYTES);
    gst_pad_push_event(pad, gst_event_new_stream_start("hop"));
    gst_pad_push_event(pad, gst_event_new_caps(caps));
    gst_pad_push_event(pad, gst_event_new_segment(&segment));
    GstQuery *query = gst_query_new_allocation(caps, TRUE);
    GstAllocator *allocator = NULL;
    if (gst_pad_peer_query(pad, query) && gst_query_get_n_allocation_params(query))
        gst_query_parse_nth_allocation_param(query, 0, &allocator, NULL);
    GstBufferPool *pool = gst_buffer_pool_new();
    GstStructure *config = gst_buffer_pool_get_config(pool);
    gst_buffer_pool_config_set_params(config, caps, bytes, 0, MIN(256, (32U << 20) / bytes));
    if (allocator)
        gst_buffer_pool_config_set_allocator(config, allocator, NULL);
    gst_buffer_pool_set_config(pool, config);
    gst_buffer_pool_set_active(pool, TRUE);
    return pool;
}

static void send_to(GstElement *element, const Hop *hop)
{
    GstPad *pad = gst_pad_new(NULL, GST_PAD_SRC);
    gst_pad_set_active(pad, TRUE);
    gst_pad_link(pad, gst_element_get_static_pad(element, "sink"));
    GstBufferPool *pool = negotiate(pad, hop->bytes);
    for (guint i = 0; i < hop->count; i++) {
        if (hop->pause_us)
            usleep(hop->pause_us);
        GstBuffer *buffer = NULL;
        GstMapInfo map;
        gst_buffer_pool_acquire_buffer(pool, &buffer, NULL);
        gst_buffer_map(buffer, &map, GST_MAP_WRITE);
        stamp(map.data);
        gst_buffer_unmap(buffer, &map);
        if (gst_pad_push(pad, buffer) != GST_FLOW_OK)
            g_error("cannot push");
    }
}

static bool through_queue(Hop *hop)
{
    GstElement *queue = make("queue silent=true");
    receive_from(queue, hop);
    gst_element_set_state(queue, GST_STATE_PLAYING);
    send_to(queue, hop);
    return sem_wait(&hop->done) == 0 && print_stamps(hop->stamps, hop->count);
}

static bool through_shared_memory(Hop *hop)
{
    pid_t receiver = fork();
    if (receiver == 0) {
        GstElement *source = make("shmsrc socket-path=hop.socket");
        while (access("hop.socket", F_OK) != 0)
            usleep(1000);
        usleep(10000); /* from binding to listening */
        receive_from(source, hop);
        gst_element_set_state(source, GST_STATE_PLAYING);
        return sem_wait(&hop->done) == 0 && print_stamps(hop->stamps, hop->count);
    }
    GstElement *sink = make("shmsink socket-path=hop.socket sync=false async=false "
                            "enable-last-sample=false");
    gst_element_set_state(sink, GST_STATE_PLAYING);
    send_to(sink, hop);
    int status = 1;
    waitpid(receiver, &status, 0);
    gst_element_set_state(sink, GST_STATE_NULL);
    return status == 0;
}

int main(int count, char **arguments)
{
    if (count != 5)
        return 2;
    Hop hop = {.bytes = (guint)strtoul(arguments[2], NULL, 10),
               .count = (guint)strtoul(arguments[3], NULL, 10),
               .pause_us = (guint)strtoul(arguments[4], NULL, 10)};
    hop.stamps = memset(g_new(Stamps, hop.count), 1, hop.count * sizeof(Stamps));
    sem_init(&hop.done, 0, 0);
    _exit(!(strcmp(arguments[1], "queue") == 0 ? through_queue : through_shared_memory)(&hop));
}
