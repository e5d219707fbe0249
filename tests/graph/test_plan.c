#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "graph/options.h"
#include "graph/plan.h"
#include "support/suite.h"

static const char *write_file(const char *name, const char *text, size_t bytes)
{
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "w");
    REQUIRE(file);
    CU_ASSERT_EQUAL(fwrite(text, 1, bytes, file), bytes);
    fclose(file);
    return path;
}

static const char graph[] =
    "{\"parameters\": {\"output\": {}, \"thin\": {\"default\": null}},\n"
    " \"seed\": 18446744073709551615, \"weights\": \"$$w.safetensors\",\n"
    " \"nodes\": {\n"
    "  \"show\": {\"type\": \"picture_writer\", \"path\": \"${output}\", \"process\": \"far\"},\n"
    "  \"cut\": {\"type\": \"window\", \"window\": \"${thin}\"},\n"
    "  \"camera\": {\"type\": \"simulated_camera\", \"objects\": 2}},\n"
    " \"edges\": [\"cut -> show\", \"camera.boxes -> show\", \"camera -> cut\"]}\n";

static const char *value_of(const Plan *plan, const char *node, const char *option)
{
    const PlanNode *found = &plan->nodes[plan_find_node(plan, node)];
    return found->values[option_index(found->type, option)];
}

static void expect_the_graph(const Plan *plan)
{
    REQUIRE(plan->node_count == 3 && plan->edge_count == 3 && plan->tap_count == 1);
    CU_ASSERT_STRING_EQUAL(plan->nodes[0].name, "camera");
    CU_ASSERT_STRING_EQUAL(plan->nodes[1].name, "cut");
    CU_ASSERT_STRING_EQUAL(plan->nodes[2].process, "far");
    const int ends[3][4] = {{1, 0, 2, 0}, {0, 1, 2, 1}, {0, 0, 1, 0}};
    for (int i = 0; i < 3; i++)
        CU_ASSERT_EQUAL(memcmp(&plan->edges[i], ends[i], sizeof ends[i]), 0);
    CU_ASSERT(plan->nodes[2].input_edges[0] == 0 && plan->nodes[2].input_edges[1] == 1);
    CU_ASSERT_STRING_EQUAL(value_of(plan, "show", "path"), "${thin} $$ \"\\\n\xFF.png");
    CU_ASSERT_STRING_EQUAL(value_of(plan, "camera", "objects"), "5");
    CU_ASSERT_PTR_NULL(value_of(plan, "cut", "window"));
    CU_ASSERT_STRING_EQUAL(plan->weights, "$w.safetensors");
    CU_ASSERT_EQUAL(plan->seed, UINT64_MAX);
    CU_ASSERT(plan->taps[0].node == 0 && plan->taps[0].port == 1);
    CU_ASSERT_STRING_EQUAL(plan->taps[0].path, "a=${b}.npy");
}

TEST(a_plan_is_sorted_and_comes_back_from_its_text_unchanged)
{
    LoomError error;
    const char *settings[] = {"output=${thin} $$ \"\\\n\xFF.png", "camera.objects=5"};
    const char *taps[] = {"camera.boxes=a=${b}.npy"};
    PlanRequest request = {.settings = {settings, COUNT_OF(settings)}, .taps = {taps, 1}};
    Plan *plan = plan_load(write_file("graph.json", graph, strlen(graph)), &request, &error);
    MUST(plan);
    expect_the_graph(plan);
    char *text = plan_to_text(plan, &error);
    plan_free(plan);
    MUST(text);
    plan = plan_from_text(text, &error);
    free(text);
    MUST(plan);
    expect_the_graph(plan);
    plan_free(plan);
}

TEST(a_damaged_graph_is_loaded_or_refused_with_its_place)
{
    static const char letters[] = "{}[]\",:$.->\\ \n0ae\x80";
    int refused = 0;
    for (uint64_t round = 0; round < 1500; round++) {
        char text[sizeof graph];
        memcpy(text, graph, sizeof graph);
        for (uint64_t edit = 0; edit <= round % 3; edit++)
            text[loom_random(round, edit) % strlen(graph)] =
                letters[loom_random(~round, edit) % sizeof letters];
        size_t bytes = round % 5 ? strlen(graph) : round % strlen(graph);
        LoomError error = {""};
        Plan *plan = plan_load(write_file("graph.json", text, bytes),
                               &(PlanRequest){.allow_unset = true}, &error);
        refused += !plan;
        REQUIRE(plan || strstr(error.text, "graph.json:"));
        plan_free(plan);
    }
    CU_ASSERT(refused > 1000 && refused < 1500);
}
