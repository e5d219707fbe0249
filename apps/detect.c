#include <string.h>

#include "command.h"

/* The shipped graph, whatever the working directory holds, with IN and OUT as its settings. */
static Plan *load_detect(const Call *call, Arena *arena, LoomError *error)
{
    const char *folder = shipped_folder(SHELF_GRAPHS, arena);
    if (!folder) {
        loom_fail(error, "the shipped graphs are not installed beside this program");
        return NULL;
    }
    PlanRequest request = call->request;
    const char *path = arena_printf(arena, error, "%s/detect.json", folder);
    const char **settings =
        arena_alloc(arena, (request.settings.count + 2) * sizeof *settings, error);
    if (!path || !settings ||
        !(settings[0] = arena_printf(arena, error, "input=%s", call->arguments.items[0])) ||
        !(settings[1] = arena_printf(arena, error, "output=%s", call->arguments.items[1])))
        return NULL;
    memcpy(settings + 2, request.settings.items, request.settings.count * sizeof *settings);
    request.settings = (TextList){settings, request.settings.count + 2};
    return plan_load(path, &request, error);
}

static Exit detect(const Call *call)
{
    LoomError error;
    Arena arena = {0};
    Plan *plan = load_detect(call, &arena, &error);
    arena_free(&arena);
    return launch(place_plan(plan, call, call->flags & FLAG_ALONE, &error), call, false, &error);
}

const Command command_detect = {
    .name = "detect",
    .usage = "IN OUT [NAME=VALUE...]",
    .about = "find and track people and vehicles",
    .help =
        "Finds people and vehicles in the recording or live camera IN, in windows of 50 ms, and\n"
        "gives each a track id. OUT is boxes (.jsonl, _bbox.npy, or - for standard output), a\n"
        "picture (.png) or a video (.mp4, .gif). The usual settings are\n\n"
        "  confidence=0.75     fewer, surer tracks\n"
        "  classes=person      only this class; the other is vehicle\n"
        "  track=false         the network's own boxes\n"
        "  line=X1,Y1,X2,Y2    count the tracks that cross this line\n"
        "  sensor=WxH          for a recording that does not say\n"
        "  camera.end=20s      only its first 20 s; camera.start skips the beginning\n"
        "  rotate=90           for a camera on its side\n"
        "  calibration=FILE    undistort a wide lens first\n"
        "  model=spiking       the model with a spiking front\n"
        "  weights=FILE        your own, from the graph detect_train\n\n"
        "and `evloom run detect --help` lists them all.\n\n"
        "  evloom detect street.raw street.mp4\n",
    .required = 2,
    .takes_settings = true,
    .flags = FLAGS_OF_A_RUN | FLAG_PLACEMENT | FLAG_PROCESS | FLAG_ALONE,
    .run = detect,
};
