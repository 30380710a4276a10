// A card's address is the host's with a bit set, which makes the host fault if it reads there.
#ifndef FERROFLOW_CTESTS_GPU_DOUBLE_ADDRESS_H_
#define FERROFLOW_CTESTS_GPU_DOUBLE_ADDRESS_H_

constexpr unsigned long kCardBit = 1ul << 54;

#endif  // FERROFLOW_CTESTS_GPU_DOUBLE_ADDRESS_H_
