// The few functions of POSIX that the tests use, which on Windows are made here.
#ifndef FERROFLOW_CTESTS_SUPPORT_SYSTEM_H_
#define FERROFLOW_CTESTS_SUPPORT_SYSTEM_H_

#include <stdlib.h>

#ifndef _WIN32

#include <dlfcn.h>
#include <unistd.h>

#else

#include <direct.h>
#include <io.h>

// <windows.h> would define many of the tests' own names.
void* FindInTensorFlow(const char* name);

#define RTLD_DEFAULT nullptr

inline void* dlsym(void*, const char* name) { return FindInTensorFlow(name); }
inline int setenv(const char* name, const char* value, int) { return _putenv_s(name, value); }
inline int unsetenv(const char* name) { return _putenv_s(name, ""); }
inline char* mkdtemp(char* pattern) {
  return _mktemp(pattern) && _mkdir(pattern) == 0 ? pattern : nullptr;
}

#endif

#endif  // FERROFLOW_CTESTS_SUPPORT_SYSTEM_H_
