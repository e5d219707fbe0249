#include "command.h"

int worker_main(void)
{
    LoomError error;
    return loom_work(&error) ? EXIT_DONE : (int)fail_with(EXIT_FAILED, &error);
}

static Exit work(const Call *call)
{
    (void)call;
    return (Exit)worker_main();
}

const Command command_worker = {
    .name = "worker",
    .usage = "",
    .help = "One of a run's processes. The run starts it; it is of no use by hand.\n",
    .run = work,
};
