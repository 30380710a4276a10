// Floats of any width on a card, which the libraries compute with as float.
#ifndef FERROFLOW_CTESTS_GPU_DOUBLE_FLOATS_H_
#define FERROFLOW_CTESTS_GPU_DOUBLE_FLOATS_H_

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "double.h"

namespace gpu_double {

// A sign, an exponent and a fraction, as in IEEE 754.
struct Format {
  int bits, fraction_bits;

  size_t Bytes(size_t count) const { return count * bits / 8; }

  std::vector<float> Read(Address start, size_t count) const {
    std::vector<float> values(count);
    const void* data = Reach(start, Bytes(count));
    if (bits == 32) return memcpy(values.data(), data, Bytes(count)), values;
    for (size_t i = 0; i < count; i++) values[i] = Decode(static_cast<const uint16_t*>(data)[i]);
    return values;
  }

  void Write(Address start, const std::vector<float>& values) const {
    void* data = Reach(start, Bytes(values.size()));
    if (bits == 32) return void(memcpy(data, values.data(), Bytes(values.size())));
    for (size_t i = 0; i < values.size(); i++) static_cast<uint16_t*>(data)[i] = Encode(values[i]);
  }

 private:
  int Infinity() const { return 0x7fff >> fraction_bits << fraction_bits; }
  int LeastExponent() const { return 2 - (0x4000 >> fraction_bits); }

  float Decode(uint16_t code) const {
    const int size = code & 0x7fff, steps = std::max((size >> fraction_bits) - 1, 0);
    const float finite =
        std::ldexp(size - (steps << fraction_bits), LeastExponent() + steps - fraction_bits);
    const float value = size > Infinity() ? NAN : size == Infinity() ? INFINITY : finite;
    return code == size ? value : -value;
  }

  uint16_t Encode(float value) const {
    if (std::isnan(value)) return 0x7fff;
    const int exponent = std::clamp(std::ilogb(value), LeastExponent(), 128);
    const double code = std::nearbyint(std::ldexp(std::fabs(value), fraction_bits - exponent)) +
                        static_cast<double>((exponent - LeastExponent()) << fraction_bits);
    return static_cast<int>(std::min<double>(code, Infinity())) | std::signbit(value) << 15;
  }
};

constexpr Format kSingle{32, 23}, kHalf{16, 10}, kBfloat16{16, 7};

}  // namespace gpu_double

#endif  // FERROFLOW_CTESTS_GPU_DOUBLE_FLOATS_H_
