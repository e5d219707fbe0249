#include "command.h"

static Exit work(const Call *call)
{
    (void)call;
    LoomError error;
    return loom_work(&error) ? EXIT_DONE : fail_with(EXIT_FAILED, &error);
}

const Command command_worker = {
    .name = "worker",
    .usage = "",
    .help = "One of a run's processes. The run starts it; it is of no use by hand.\n",
    .run = work,
};
