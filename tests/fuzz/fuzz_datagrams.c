/* A byte that chooses the option `encoding`, and then datagrams, each after a length of 16 bits. */
#include "data/message.h"
#include "formats/decoder.h"
#include "fuzz_input.h"

static bool take_datagram(Decoder *decoder, Bytes datagram)
{
    Source *source = &decoder->source;
    source->next = datagram.at;
    source->end = datagram.at + datagram.count;
    while (source_left(source)) {
        DecodingRoom room;
        LoomEvents events = decoding_room_events(&room);
        if (!datagrams_format.read(decoder, &events, DECODING_MIN_ROOM, &(LoomError){0}))
            return false;
        for (size_t i = 0; i < events.count; i++)
            if (events.t[i] < 0 || events.t[i] >= EVENT_MAX_TIME || events.p[i] > 1)
                abort();
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    Bytes rest = {data, bytes};
    /* Being interrupted, the source does not turn to its socket. */
    Decoder decoder = {
        .source = {.descriptor = -1, .datagrams = true, .interrupted = true},
        .options = {.sensor = {128, 128}, .encoding = (int)(bytes_take_number(&rest, 1) % 9)},
        .kernels = PICK_KERNELS(decoding),
        .state = calloc(1, datagrams_format.state_size)};
    for (bool going = datagrams_format.open(&decoder, &(LoomError){0}); going && rest.count;) {
        Bytes datagram = bytes_take(&rest, bytes_take_number(&rest, 2));
        going = datagram.at && take_datagram(&decoder, datagram);
    }
    free(decoder.state);
    return 0;
}
