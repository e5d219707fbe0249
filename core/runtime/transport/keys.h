/* CURVE keys. All who may take part in a run hold the same pair, and prove it to each other. */
#ifndef RUNTIME_TRANSPORT_KEYS_H
#define RUNTIME_TRANSPORT_KEYS_H

#include <evloom/node.h>
#include <limits.h>
#include <pthread.h>

enum {
    KEY_LETTERS = 40 /* of Z85 */
};

typedef struct {
    char public[KEY_LETTERS + 1], secret[KEY_LETTERS + 1];
} Key;

bool key_new(Key *key, LoomError *error);

/* Where the user's own key is kept. */
bool key_usual_path(char path[PATH_MAX], LoomError *error);

/* Writes a new key that its owner alone can read, and makes its folders. It replaces no file. */
bool key_file_make(const char *path, LoomError *error);

/* NULL is the usual path. Refuses a file that others can read or write. */
bool key_file_read(Key *key, const char *path, LoomError *error);

/* Before the socket binds, or connects. One that binds admits only those whom an Authenticator lets
 * in. */
bool key_secure(const Key *key, void *socket, bool binds, LoomError *error);

/* A context's ZAP handler: it lets in the holders of one key. */
typedef struct {
    void *socket;
    uint8_t public[32];
    pthread_t thread;
} Authenticator;

bool authenticator_open(Authenticator *authenticator, void *context, const Key *key,
                        LoomError *error);

/* After the context has been shut down. Harmless on a zeroed authenticator. */
void authenticator_close(Authenticator *authenticator);

#endif
