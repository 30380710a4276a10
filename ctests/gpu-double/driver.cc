// The driver's cards and contexts, and the faults that tests inject.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "double.h"

namespace gpu_double {
namespace {

struct Record {
  long calls = 0;
  int code = 0, failures = 0;
};

struct Card {
  int capability;
  bool is_active;
};

// These are never destroyed, since the library's threads may outlive `main`.
auto& mutex = *new std::recursive_mutex;
auto& records = *new std::map<std::string, Record>;
auto& cards = *new std::vector<Card>;
pid_t owner;

constexpr int kMaxDepth = 64;
thread_local Card* contexts[kMaxDepth];
thread_local int depth;

const char* Setting(const char* name, const char* otherwise) {
  const char* value = getenv(name);
  return value ? value : otherwise;
}

bool IsCard(int card) { return owner == getpid() && card >= 0 && size_t(card) < cards.size(); }

}  // namespace

Call::Call(const char* function, bool needs_context) : lock(mutex) {
  Record& record = records[function];
  record.calls++;
  if (record.failures > 0) {
    record.failures--;
    code = record.code;
  } else if (needs_context) {
    code = owner != getpid() ? kNotInitialized : depth == 0 ? kInvalidContext : 0;
  }
}

void Expect(bool holds, const char* rule) {
  if (holds) return;
  fprintf(stderr, "The GPU double expects that %s.\n", rule);
  abort();
}

int DriverVersion() { return std::stoi(Setting("GPU_DOUBLE_DRIVER", "13000")); }
int CurrentCard() { return contexts[depth - 1] - cards.data(); }
int Capability(int card) { return cards[card].capability; }
size_t CardBytes() { return std::stoul(Setting("GPU_DOUBLE_MIB", "2048")) << 20; }

extern "C" {

void DoubleFail(const char* function, int code, int times) {
  const std::lock_guard lock(mutex);
  records[function].code = code;
  records[function].failures = times;
}

long DoubleCalls(const char* function) {
  const std::lock_guard lock(mutex);
  return records[function].calls;
}

int cuDriverGetVersion(int* out) {
  ENTER();
  *out = DriverVersion();
  return 0;
}

int cuInit(unsigned flags) {
  ENTER();
  if (flags != 0) return kInvalidValue;
  if (owner) return owner == getpid() ? 0 : kNotInitialized;
  std::istringstream list(Setting("GPU_DOUBLE_CARDS", "90 90"));
  for (int capability; list >> capability;) cards.push_back({capability, false});
  if (cards.empty()) return kNoDevice;
  owner = getpid();
  return 0;
}

// NVIDIA's own NVRTC asks any driver that is loaded for its private interfaces.
int cuGetExportTable(const void**, const void*) { return kNotFound; }

int cuDeviceGetCount(int* out) {
  ENTER();
  *out = cards.size();
  return IsCard(0) ? 0 : kNotInitialized;
}

int cuDeviceGet(int* out, int ordinal) {
  ENTER();
  *out = ordinal;
  return IsCard(ordinal) ? 0 : kInvalidValue;
}

int cuDeviceGetAttribute(int* out, int which, int card) {
  ENTER();
  constexpr int kMultiprocessors = 16, kMajor = 75, kMinor = 76;
  if (IsCard(card) && which == kMultiprocessors) return *out = 4, 0;
  if (!IsCard(card) || (which != kMajor && which != kMinor)) return kInvalidValue;
  *out = which == kMajor ? Capability(card) / 10 : Capability(card) % 10;
  return 0;
}

int cuDeviceTotalMem_v2(size_t* out, int card) {
  ENTER();
  *out = CardBytes();
  return IsCard(card) ? 0 : kInvalidValue;
}

int cuDevicePrimaryCtxGetState(int card, unsigned* flags, int* is_active) {
  ENTER();
  if (!IsCard(card)) return kInvalidValue;
  *flags = 0;
  *is_active = cards[card].is_active;
  return 0;
}

int cuDevicePrimaryCtxRetain(void** out, int card) {
  ENTER();
  if (!IsCard(card)) return kInvalidValue;
  cards[card].is_active = true;
  *out = &cards[card];
  return 0;
}

int cuCtxPushCurrent_v2(void* context) {
  ENTER();
  if (owner != getpid()) return kNotInitialized;
  Expect(depth < kMaxDepth, "contexts are popped");
  contexts[depth++] = static_cast<Card*>(context);
  return 0;
}

int cuCtxPopCurrent_v2(void** out) {
  ENTER_CONTEXT();
  *out = contexts[--depth];
  return 0;
}
}

}  // namespace gpu_double
