// The cards' memory, and copies.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "address.h"
#include "double.h"

namespace gpu_double {
namespace {

constexpr size_t kAlignment = 256;

// It ends just before a page that cannot be touched.
struct Allocation {
  char *mapping, *start;
  size_t mapped_bytes, bytes;
  int card;
};

auto& allocations = *new std::map<Address, Allocation>;
auto& held = *new std::map<int, size_t>;

size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Null unless the bytes lie in one allocation of the current card.
char* Find(Address address, size_t bytes) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  const auto& [start, allocation] = *--after;
  const bool fits = allocation.card == CurrentCard() && address - start + bytes <= allocation.bytes;
  return fits ? allocation.start + (address - start) : nullptr;
}

}  // namespace

void* Reach(Address address, size_t bytes) {
  char* found = Find(address, bytes);
  Expect(found, "work stays within live memory of its card");
  return found;
}

extern "C" {

size_t DoubleBytesHeld() {
  const Call call(__func__, false);
  size_t all = 0;
  for (const auto& [card, bytes] : held) all += bytes;
  return all;
}

int cuMemAlloc_v2(Address* out, size_t bytes) {
  ENTER_CONTEXT();
  if (const int code = CheckCaptureMode()) return code;
  if (bytes == 0) return kInvalidValue;
  if (bytes > CardBytes() - held[CurrentCard()]) return kOutOfMemory;
  const size_t page = getpagesize(), usable = RoundUp(bytes, page);
  void* pages =
      mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return kOutOfMemory;
  char *mapping = static_cast<char*>(pages), *start = mapping + usable - RoundUp(bytes, kAlignment);
  mprotect(mapping + usable, page, PROT_NONE);
  // NaNs, which show a read of what was never written.
  memset(start, 0xff, bytes);
  *out = reinterpret_cast<Address>(start) | kCardBit;
  allocations[*out] = {mapping, start, usable + page, bytes, CurrentCard()};
  held[CurrentCard()] += bytes;
  return 0;
}

// It waits for no stream, which the driver does not promise to do either.
int cuMemFree_v2(Address address) {
  ENTER_CONTEXT();
  if (const int code = CheckCaptureMode()) return code;
  const auto found = allocations.find(address);
  Expect(found != allocations.end(), "memory is freed once");
  munmap(found->second.mapping, found->second.mapped_bytes);
  held[found->second.card] -= found->second.bytes;
  allocations.erase(found);
  return 0;
}

int cuMemHostAlloc(void** out, size_t bytes, unsigned) {
  ENTER_CONTEXT();
  if (const int code = CheckCaptureMode()) return code;
  *out = malloc(bytes);
  return *out ? 0 : kOutOfMemory;
}

int cuPointerGetAttribute(Address* out, int which, Address address) {
  ENTER_CONTEXT();
  constexpr int kDevicePointer = 3;
  if (which != kDevicePointer || !Find(address, 1)) return kInvalidValue;
  *out = address;
  return 0;
}

int cuMemcpyDtoDAsync_v2(Address to, Address from, size_t bytes, Stream* stream) {
  ENTER_CONTEXT();
  return Enqueue(stream, [=] { memmove(Reach(to, bytes), Reach(from, bytes), bytes); });
}

int cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t bytes, Stream* stream) {
  ENTER_CONTEXT();
  return Enqueue(stream, [=] { memcpy(Reach(to, bytes), from, bytes); });
}

int cuMemcpyDtoHAsync_v2(void* to, Address from, size_t bytes, Stream* stream) {
  ENTER_CONTEXT();
  return Enqueue(stream, [=] { memcpy(to, Reach(from, bytes), bytes); });
}
}

}  // namespace gpu_double
