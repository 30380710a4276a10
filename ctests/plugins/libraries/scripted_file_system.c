// A file system plugin that leaves the filling in of its tables to the test.
#include "tensorflow/c/experimental/filesystem/filesystem_interface.h"

void (*script)(TF_FilesystemPluginInfo* info);

void TF_InitPlugin(TF_FilesystemPluginInfo* info) { script(info); }
