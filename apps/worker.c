#include <stdlib.h>

#include "base/output_file.h"
#include "command.h"

static Exit work(const Call *call)
{
    if (call->arguments.count)
        output_files_set_standard((int)strtol(call->arguments.items[0], NULL, 10));
    log_reads();
    LoomError error;
    return loom_work(&error) ? EXIT_DONE : fail_with(EXIT_FAILED, &error);
}

const Command command_worker = {
    .name = "worker",
    .usage = "[RESULTS_DESCRIPTOR]",
    .help = "One of a run's processes. The run starts it; it is of no use by hand.\n",
    .optional = 1,
    .run = work,
};
