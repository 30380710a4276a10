// What a test can tell the double, and ask it.
//
// These variables describe the machine:
//   GPU_DOUBLE_DRIVER  The driver's version. The default is 13000.
//   GPU_DOUBLE_CARDS   A compute capability for each card. The default is "90 90".
//   GPU_DOUBLE_MIB     The memory of each. The default is 2048.
#ifndef FERROFLOW_CTESTS_GPU_DOUBLE_CONTROL_H_
#define FERROFLOW_CTESTS_GPU_DOUBLE_CONTROL_H_

#include <cstddef>

extern "C" {

// The next `times` calls of a function return `code` and do nothing.
void DoubleFail(const char* function, int code, int times);

long DoubleCalls(const char* function);

// The bytes that are allocated on all cards.
size_t DoubleBytesHeld();

// `hook` is called as each capture begins, and acts as another thread of the program might.
void DoubleOnCapture(void (*hook)());

// `hook` is called at the start of the next compilation.
void DoubleOnCompile(void (*hook)());
}

#endif  // FERROFLOW_CTESTS_GPU_DOUBLE_CONTROL_H_
