// Error handling shared by the examples.
#ifndef FERROFLOW_EXAMPLES_CHECK_H_
#define FERROFLOW_EXAMPLES_CHECK_H_

#include <stdio.h>
#include <stdlib.h>

#include <tensorflow/c/tf_status.h>

// Ends the program, with the library's message, if the last call failed.
static inline void check(const TF_Status* status) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "error: %s\n", TF_Message(status));
  exit(1);
}

#endif  // FERROFLOW_EXAMPLES_CHECK_H_
