/* The simulated camera as a data set: each split has scenes of its own, which never change. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "datasets/split.h"

enum {
    SCENE_WINDOWS = 60,
    ONE_BARE_SCENE_IN = 10,
};

typedef struct {
    Scene *scene;
    uint64_t recording;
    LoomBox boxes[SCENE_MAX_OBJECTS];
} Stage;

static bool recognises(const DataSet *set)
{
    return strcmp(set->settings.path, "simulated") == 0;
}

static bool list(DataSet *set, SplitName name, Split *split, LoomError *error)
{
    static const uint64_t scenes[SPLITS] = {20000, 50, 50};
    set->settings.reading.sensor = set->settings.recipe.sensor;
    strcpy(set->classes, SCENE_CLASSES);
    Moment *moments = arena_alloc(&set->arena, SCENE_WINDOWS * sizeof *moments, error);
    if (!moments)
        return false;
    for (int64_t i = 0; i < SCENE_WINDOWS; i++)
        moments[i] = (Moment){.t = (i + 1) * set->settings.window_us, .position = i};
    for (uint64_t scene = 0; scene < scenes[name]; scene++) {
        Clip clip = {.path = set->settings.path,
                     .recording = scene * SPLITS + name,
                     .moments = moments,
                     .count = SCENE_WINDOWS};
        if (!split_add(split, clip, error))
            return false;
    }
    return true;
}

/* Noise and clutter vary about the recipe's, and some scenes have nothing but those. */
static SceneRecipe varied(SceneRecipe recipe, uint64_t key)
{
    recipe.noise = MIN(recipe.noise * exp2(4 * loom_uniform(key, 0) - 2), 100);
    recipe.clutter = MIN(recipe.clutter * 2 * loom_uniform(key, 1), 4);
    if (loom_random(key, 2) % ONE_BARE_SCENE_IN == 0) {
        recipe.objects = 0;
        recipe.clutter *= (double)(loom_random(key, 3) & 1);
    }
    return recipe;
}

static bool read_scene(DataSet *set, const Clip *clip, LabelledWindow *window, LoomError *error)
{
    if (!set->reader && !(set->reader = arena_alloc(&set->arena, sizeof(Stage), error)))
        return false;
    Stage *stage = set->reader;
    if (!stage->scene || stage->recording != clip->recording) {
        uint64_t key = loom_random(0, clip->recording);
        SceneRecipe recipe = varied(set->settings.recipe, key);
        scene_free(stage->scene);
        stage->scene = scene_new(&recipe, loom_random(key, 4), error);
        stage->recording = clip->recording;
        if (!stage->scene)
            return false;
    }
    int64_t t = window->t_end - 1;
    if (t <= 0)
        return true;
    window->labels = (BoxSpan){stage->boxes, scene_boxes(stage->scene, t, stage->boxes)};
    return scene_events(stage->scene, MAX(window->t_start, 0), window->t_end, &window->events,
                        error);
}

static void close_stage(DataSet *set)
{
    scene_free(((Stage *)set->reader)->scene);
}

const Layout simulated_layout = {recognises, list, read_scene, close_stage, false};
