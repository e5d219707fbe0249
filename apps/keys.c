#include <stdio.h>

#include "command.h"
#include "runtime/transport/keys.h"

static Exit make_keys(const Call *call)
{
    LoomError error;
    char usual[PATH_MAX];
    const char *path = call->arguments.count ? call->arguments.items[0] : usual;
    if ((path == usual && !key_usual_path(usual, &error)) || !key_file_make(path, &error))
        return fail_with(EXIT_FAILED, &error);
    fprintf(stderr, "Made %s. Copy it to each host that is to take part, and to no other.\n", path);
    return EXIT_DONE;
}

const Command command_keys = {
    .name = "keys",
    .usage = "[FILE]",
    .about = "make the key for runs across hosts",
    .help = "Makes the key pair with which the processes of a run know each other and encrypt\n"
            "what they send. Only its owner can read the file. By default it is\n"
            "~/.config/evloom/key, where runs look unless their placement file names another.\n",
    .optional = 1,
    .run = make_keys,
};
