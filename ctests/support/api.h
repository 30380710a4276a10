// Ownership of the API's objects, assertions on statuses, and telling the two libraries apart.
#ifndef FERROFLOW_CTESTS_SUPPORT_API_H_
#define FERROFLOW_CTESTS_SUPPORT_API_H_

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <string_view>

#include "support/system.h"
#include "tensorflow/c/c_api.h"

template <auto Delete>
struct Deleter {
  template <typename T>
  void operator()(T* object) const {
    Delete(object);
  }
};

// Owns an object and converts to its pointer, so that it can be passed straight to the API.
template <typename T, auto Delete>
struct Owned : std::unique_ptr<T, Deleter<Delete>> {
  explicit Owned(T* object = nullptr) : std::unique_ptr<T, Deleter<Delete>>(object) {}
  operator T*() const { return this->get(); }
};

struct Status : Owned<TF_Status, TF_DeleteStatus> {
  Status() : Owned(TF_NewStatus()) {}
};

struct Buffer : Owned<TF_Buffer, TF_DeleteBuffer> {
  explicit Buffer(TF_Buffer* buffer = TF_NewBuffer()) : Owned(buffer) {}
  explicit Buffer(std::string_view bytes)
      : Owned(TF_NewBufferFromString(bytes.data(), bytes.size())) {}
  std::string bytes() const { return {static_cast<const char*>(get()->data), get()->length}; }
};

// Whether the status has this code, and `fragment` in its message.
inline testing::AssertionResult HasStatus(const TF_Status* status, TF_Code code,
                                          std::string_view fragment = "") {
  const std::string_view message = TF_Message(status);
  if (TF_GetCode(status) == code && message.find(fragment) != message.npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "the status is " << TF_GetCode(status) << " \"" << message << '"';
}

#define EXPECT_OK(status) EXPECT_TRUE(HasStatus(status, TF_OK))
#define ASSERT_OK(status) ASSERT_TRUE(HasStatus(status, TF_OK))
// EXPECT_STATUS(status, code) or EXPECT_STATUS(status, code, "part of the message").
#define EXPECT_STATUS(...) EXPECT_TRUE(HasStatus(__VA_ARGS__))

// Finds a function at run time, because linking to one that Google's library lacks would stop the
// binary there.
#define LOOK_UP(function) reinterpret_cast<decltype(&function)>(dlsym(RTLD_DEFAULT, #function))

inline bool OnFerroflow() { return dlsym(RTLD_DEFAULT, "FF_Version") != nullptr; }

// Starts a test of ferroflow's additions, or of input that crashes Google's library.
#define FERROFLOW_ONLY(reason) \
  if (!OnFerroflow()) GTEST_SKIP() << "Google's library: " reason

#endif  // FERROFLOW_CTESTS_SUPPORT_API_H_
