// For programs that use the source tree's headers. A build puts the generated header here.
#include "../c_api.h"
