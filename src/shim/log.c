// The logging functions that plugins call. They are variadic, which stable Rust cannot define.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static int level_from_environment(const char* variable) {
  const char* value = getenv(variable);
  return value ? atoi(value) : 0;
}

// Writes the line with one call, so that lines from different threads do not mix. A long line is
// cut short.
static void print_line(char severity, const char* format, va_list arguments) {
  char text[4096];
  if (format && vsnprintf(text, sizeof text, format, arguments) >= 0)
    fprintf(stderr, "%c %s\n", severity, text);
}

static void print_verbose(int level, const char* format, va_list arguments) {
  if (level <= level_from_environment("TF_CPP_MAX_VLOG_LEVEL") &&
      level_from_environment("TF_CPP_MIN_LOG_LEVEL") <= 0) {
    print_line('I', format, arguments);
  }
}

// Levels 0 to 3 are info, warning, error and fatal. The library never ends the process, even for
// the last.
void TF_Log(int level, const char* format, ...) {
  if (level < 0 || level > 3 || level < level_from_environment("TF_CPP_MIN_LOG_LEVEL")) return;
  va_list arguments;
  va_start(arguments, format);
  print_line("IWEF"[level], format, arguments);
  va_end(arguments);
}

void TF_VLog(int level, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_verbose(level, format, arguments);
  va_end(arguments);
}

void TF_DVLog(int level, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_verbose(level, format, arguments);
  va_end(arguments);
}
