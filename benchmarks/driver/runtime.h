// What the driver asks of a library. Each of the other files implements it for one C API.
#ifndef FERROFLOW_BENCHMARKS_DRIVER_RUNTIME_H_
#define FERROFLOW_BENCHMARKS_DRIVER_RUNTIME_H_

#include <stddef.h>
#include <stdint.h>
#include <tensorflow/c/tf_datatype.h>

enum { MAX_NAMES = 1024, MAX_RANK = 8 };

typedef struct {
  TF_DataType type;
  void* data;
  size_t size;
} Elements;

typedef struct {
  Elements elements;
  int rank;
  int64_t dims[MAX_RANK];
} Array;

typedef struct {
  int count;
  const char* at[MAX_NAMES];
} Names;

typedef struct {
  const char* model;
  int threads;
  Names feeds, fetches, targets, initializers;
  // One for each of `feeds`.
  Array inputs[MAX_NAMES];
} Job;

// The job outlives every other call.
void load(Job* job);
// Releases the last call's results too, as a user's loop would have to.
void call(void);
// Of the last call.
Elements result(int fetch);

// The rest is the driver's, for the implementations to use.

__attribute__((noreturn)) void fail(const char* what, const char* why);
Elements read_file(const char* path);
void* find_symbol(const char* name);

// A function of the library, typed by its header. Look-ups are too slow for a timed call.
#define FIND(name) ((__typeof__(name)*)find_symbol(#name))

#endif  // FERROFLOW_BENCHMARKS_DRIVER_RUNTIME_H_
