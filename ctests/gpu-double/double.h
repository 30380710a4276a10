// A test double of NVIDIA's driver, NVRTC, cuBLASLt and cuDNN, which computes on the CPU. It is
// strict where a card would be: the host cannot read a card's addresses, work runs only when its
// stream is waited for, and captures forbid what CUDA's documents say they do.
#ifndef FERROFLOW_CTESTS_GPU_DOUBLE_DOUBLE_H_
#define FERROFLOW_CTESTS_GPU_DOUBLE_DOUBLE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>

#include "control.h"

namespace gpu_double {

using Address = uint64_t;
using Work = std::function<void()>;
struct Stream;

// Of CUresult.
enum Code {
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kNoDevice = 100,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kNoBinaryForGpu = 209,
  kIllegalState = 401,
  kNotFound = 500,
  kNotReady = 600,
  kCaptureUnsupported = 900,
  kCaptureInvalidated = 901,
};

// Counts a call, and holds the double's one lock. `code` is what the call must fail with, if not 0.
struct Call {
  Call(const char* function, bool needs_context);
  std::lock_guard<std::recursive_mutex> lock;
  int code = 0;
};

#define ENTER_AS(needs_context)                         \
  const gpu_double::Call call(__func__, needs_context); \
  if (call.code) return call.code
#define ENTER() ENTER_AS(false)
#define ENTER_CONTEXT() ENTER_AS(true)

// Ends the process, for a mistake that a card would not report, or only later.
void Expect(bool holds, const char* rule);

int DriverVersion();
// That of the current context.
int CurrentCard();
int Capability(int card);
size_t CardBytes();

// Where the host finds these bytes, which must lie in one allocation.
void* Reach(Address address, size_t bytes);

// Queues or captures work, which by the stream's clock takes `milliseconds`.
int Enqueue(Stream* stream, Work work, float milliseconds = 1);
// For allocating and waiting: fails, and spoils the capture, if this thread's mode forbids them.
int CheckCaptureMode();

// Runs `thread` for each thread of each block.
void RunGrid(unsigned blocks, unsigned threads, const Work& thread);

}  // namespace gpu_double

#endif  // FERROFLOW_CTESTS_GPU_DOUBLE_DOUBLE_H_
