// Runs a block's threads as coroutines. Each warp goes as far as it can before the next starts, so
// a missing barrier gives a wrong result.

// Its longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>

#include "double.h"

extern "C" {
struct Index {
  unsigned x;
} threadIdx, blockIdx;
}

namespace gpu_double {
namespace {

constexpr unsigned kWarp = 32, kMaxThreads = 256;
enum Stop { kEnd, kBarrier, kShuffle };

// After its start, switches are by _longjmp, which unlike swapcontext makes no system call.
struct Coroutine {
  alignas(16) char stack[32 << 10];
  jmp_buf place;
  bool has_started;
  Stop stop;
  // Two, so that a lane can go on to its next shuffle before the others have read this one.
  unsigned long offers[2];
  // Likewise, for the upper, lower and right operands of a tensor core.
  float terms[2][3][4];
  unsigned shuffles;
} coroutines[kMaxThreads];

jmp_buf scheduler;
const Work* job;
bool is_in_coroutine;

void Pause(Stop stop) {
  Expect(is_in_coroutine, "all threads of a block meet a barrier, or none");
  coroutines[threadIdx.x].stop = stop;
  if (!_setjmp(coroutines[threadIdx.x].place)) _longjmp(scheduler, 1);
}

void Serve() {
  for (;;) {
    coroutines[threadIdx.x].shuffles = 0;
    (*job)();
    Pause(kEnd);
  }
}

[[noreturn]] void Enter(Coroutine& coroutine) {
  if (coroutine.has_started) _longjmp(coroutine.place, 1);
  coroutine.has_started = true;
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack = {coroutine.stack, 0, sizeof coroutine.stack};
  makecontext(&start, Serve, 0);
  setcontext(&start);
  __builtin_trap();
}

Stop Resume(unsigned thread) {
  threadIdx.x = thread;
  is_in_coroutine = true;
  if (!_setjmp(scheduler)) Enter(coroutines[threadIdx.x]);
  is_in_coroutine = false;
  return coroutines[threadIdx.x].stop;
}

// Brings the warp's other lanes to where its first has stopped, and on until that is no shuffle.
Stop FinishWarp(unsigned first, Stop stop) {
  for (;; stop = Resume(first)) {
    for (unsigned lane = 1; lane < kWarp; lane++)
      Expect(Resume(first + lane) == stop, "the threads of a warp stop together");
    if (stop != kShuffle) return stop;
  }
}

void RunBlock(unsigned threads) {
  Stop stop = Resume(0);
  if (stop == kEnd) {
    for (threadIdx.x = 1; threadIdx.x < threads; threadIdx.x++) (*job)();
    return;
  }
  for (;; stop = Resume(0)) {
    stop = FinishWarp(0, stop);
    for (unsigned first = kWarp; first < threads; first += kWarp)
      Expect(FinishWarp(first, Resume(first)) == stop, "the warps of a block stop together");
    if (stop == kEnd) return;
  }
}

}  // namespace

void RunGrid(unsigned blocks, unsigned threads, const Work& thread) {
  Expect(threads <= kMaxThreads && threads % kWarp == 0, "a block is up to eight whole warps");
  job = &thread;
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) RunBlock(threads);
}

extern "C" void __syncthreads() { Pause(kBarrier); }

extern "C" unsigned long DoubleShuffle(unsigned long bits, unsigned lane_mask) {
  const unsigned turn = coroutines[threadIdx.x].shuffles++ % 2;
  coroutines[threadIdx.x].offers[turn] = bits;
  Pause(kShuffle);
  return coroutines[threadIdx.x ^ lane_mask].offers[turn];
}

// A warp's product of fragments. Each lane has `terms` of the sum, for two rows and a column.
extern "C" void DoubleMultiply(float* sums, const float* upper, const float* lower,
                               const float* right, int terms) {
  const unsigned turn = coroutines[threadIdx.x].shuffles++ % 2;
  int side = 0;
  for (const float* operand : {upper, lower, right})
    std::copy_n(operand, terms, coroutines[threadIdx.x].terms[turn][side++]);
  Pause(kShuffle);
  const unsigned lane = threadIdx.x % kWarp;
  const Coroutine* warp = coroutines + (threadIdx.x - lane);
  for (unsigned sum = 0; sum < 4; sum++) {
    const unsigned row = lane / 4, column = lane % 4 * 2 + sum % 2;
    for (unsigned piece = 0; piece < 4; piece++) {
      const float *left = warp[4 * row + piece].terms[turn][sum / 2],
                  *other = warp[4 * column + piece].terms[turn][2];
      for (int i = 0; i < terms; i++) sums[sum] += left[i] * other[i];
    }
  }
}

}  // namespace gpu_double
