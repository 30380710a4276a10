// Runs one job on one library for contest.py, since Python's own calls are slower than a small
// model's.
//
// Usage: driver LIBRARY THREADS MODEL [feed NAME TYPE FILE RANK DIM... | fetch NAME | target NAME |
//                                      initializer NAME]...
//
// It prints an empty line after the first call. Then it answers each line of its input:
//   time SECONDS   with the median seconds of the calls that it makes in that time
//   result INDEX   with the type and size of that fetch on one line, and then its bytes
#define _POSIX_C_SOURCE 200809L
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime.h"

// Bounds a turn, so that its times add little to the peak memory.
enum { MAX_CALLS = 1 << 15 };

static void* library;

void fail(const char* what, const char* why) {
  fprintf(stderr, "%s: %s\n", what, why);
  _exit(1);
}

void* find_symbol(const char* name) {
  void* address = dlsym(library, name);
  if (!address) fail(name, "not in the library");
  return address;
}

Elements read_file(const char* path) {
  struct stat info;
  FILE* file = fopen(path, "rb");
  if (!file || stat(path, &info)) fail(path, "cannot open");
  Elements bytes = {TF_UINT8, NULL, (size_t)info.st_size};
  // Libraries copy an input that is less aligned.
  if (posix_memalign(&bytes.data, 64, bytes.size)) fail(path, "out of memory");
  if (fread(bytes.data, 1, bytes.size, file) != bytes.size) fail(path, "cannot read");
  fclose(file);
  return bytes;
}

static const char* next(char*** words) {
  if (!**words) fail("driver", "too few arguments");
  return *(*words)++;
}

static void parse_array(char*** words, Array* array) {
  const TF_DataType type = (TF_DataType)atoi(next(words));
  array->elements = read_file(next(words));
  array->elements.type = type;
  array->rank = atoi(next(words));
  if (array->rank > MAX_RANK) fail("feed", "too many axes");
  for (int axis = 0; axis < array->rank; axis++) array->dims[axis] = atoll(next(words));
}

static void parse_job(char** words, Job* job) {
  job->threads = atoi(next(&words));
  job->model = next(&words);
  while (*words) {
    const char* kind = next(&words);
    Names* names = !strcmp(kind, "feed")     ? &job->feeds
                   : !strcmp(kind, "fetch")  ? &job->fetches
                   : !strcmp(kind, "target") ? &job->targets
                                             : &job->initializers;
    if (names->count == MAX_NAMES) fail(kind, "too many");
    names->at[names->count] = next(&words);
    if (names == &job->feeds) parse_array(&words, &job->inputs[names->count]);
    names->count++;
  }
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int compare(const void* left, const void* right) {
  const float a = *(const float*)left, b = *(const float*)right;
  return (a > b) - (a < b);
}

static double median_call(double seconds) {
  static float times[MAX_CALLS];
  size_t count = 0;
  double last = now();
  const double end = last + seconds;
  do {
    const double start = last;
    call();
    last = now();
    times[count++] = (float)(last - start);
  } while (last < end && count < MAX_CALLS);
  qsort(times, count, sizeof *times, compare);
  // The lower of two middles, because a turn's first call wakes threads and refills caches.
  return times[(count - 1) / 2];
}

int main(int argc, char** argv) {
  static Job job;
  // A stopped process would never see its input close.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Whatever the library prints must stay out of the answers.
  FILE* answers = fdopen(dup(STDOUT_FILENO), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);

  if (argc < 2) fail("driver", "too few arguments");
  parse_job(argv + 2, &job);
  library = dlopen(argv[1], RTLD_LAZY | RTLD_GLOBAL);
  if (!library) fail("dlopen", dlerror());
  load(&job);
  call();
  fputc('\n', answers);

  char request[16];
  double number;
  while (!fflush(answers) && scanf("%15s %lf", request, &number) == 2) {
    if (!strcmp(request, "time")) {
      fprintf(answers, "%g\n", median_call(number));
    } else {
      const Elements elements = result((int)number);
      fprintf(answers, "%d %zu\n", elements.type, elements.size);
      fwrite(elements.data, 1, elements.size, answers);
    }
  }
  return 0;
}
