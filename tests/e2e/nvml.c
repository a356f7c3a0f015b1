// Stands in for NVIDIA's management library. Each letter of $CARDS is a card: `d` is in the default compute mode,
// `e` in exclusive-process mode, `p` is prohibited, and `m` is divided into two slices. A card `h` has half of its
// memory in use by a process that is not listed. $NOTES/on-INDEX lists the ids of the processes that compute on a card.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };
// A handle is 100 times a card's index, plus 1 for the card itself or 10 and up for its slices.
typedef long Handle;

static const char *cards(void) { return getenv("CARDS"); }
static char kind(Handle device) { return cards()[device / 100]; }
static int is_slice(Handle device) { return device % 100 >= 10; }

int nvmlInit_v2(void) { return OK; }
int nvmlShutdown(void) { return OK; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = strlen(cards());
    return OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle *device) {
    *device = 100 * index + 1;
    return index < strlen(cards()) ? OK : NOT_FOUND;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, Handle *device) {
    *device = atol(uuid + 4);
    return OK;
}

int nvmlDeviceGetUUID(Handle device, char *uuid, unsigned room) {
    snprintf(uuid, room, "%s-%ld", is_slice(device) ? "MIG" : "GPU", device);
    return OK;
}

int nvmlDeviceGetComputeMode(Handle device, int *mode) {
    *mode = kind(device) == 'e' ? 3 : kind(device) == 'p' ? 2 : 0;
    return is_slice(device) ? NOT_SUPPORTED : OK;
}

int nvmlDeviceGetMigMode(Handle device, unsigned *current, unsigned *pending) {
    *current = *pending = 1;
    return kind(device) == 'm' ? OK : NOT_SUPPORTED;
}

int nvmlDeviceGetMaxMigDeviceCount(Handle device, unsigned *count) {
    *count = 7;
    return OK;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Handle device, unsigned index, Handle *slice) {
    *slice = device - 1 + 10 + index;
    return index == 0 || index == 2 ? OK : NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo_v2(Handle device, unsigned long *memory) {
    // After the version: total, reserved, free and used.
    memory[1] = 1000;
    memory[4] = kind(device) == 'h' ? 500 : 20;
    return OK;
}

struct Process {
    unsigned id;
    unsigned long memory;
    unsigned gpu_instance, compute_instance;
};

int nvmlDeviceGetComputeRunningProcesses_v3(Handle device, unsigned *count, struct Process *processes) {
    char path[4096];
    snprintf(path, sizeof path, "%s/on-%ld", getenv("NOTES"), device / 100);
    FILE *file = fopen(path, "r");
    unsigned room = *count, id;
    for (*count = 0; file && fscanf(file, "%u", &id) == 1; ++*count) {
        if (*count < room) processes[*count] = (struct Process){.id = id};
    }
    if (file) fclose(file);
    return *count <= room ? OK : INSUFFICIENT_SIZE;
}
