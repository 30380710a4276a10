// Has the entry point of a PJRT plugin.
#include <stddef.h>

const void* GetPjrtApi(void) { return NULL; }
