// Writes serialised FunctionDefs for tests of the eager API.
#ifndef FERROFLOW_CTESTS_SUPPORT_FUNCTION_DEF_H_
#define FERROFLOW_CTESTS_SUPPORT_FUNCTION_DEF_H_

#include <string>

#include "support/tensors.h"
#include "support/wire.h"
#include "tensorflow/c/eager/c_api.h"

class FunctionDef {
 public:
  explicit FunctionDef(const std::string& name) : signature_(wire::Bytes(1, name)) {}

  static std::string TypeAttr(const std::string& name, TF_DataType type) {
    return wire::Entry(5, name, wire::Int(6, type));
  }
  static std::string IntAttr(const std::string& name, int64_t value) {
    return wire::Entry(5, name, wire::Int(3, value));
  }
  static std::string StringAttr(const std::string& name, const std::string& value) {
    return wire::Entry(5, name, wire::Bytes(2, value));
  }
  static std::string On(const std::string& device) { return wire::Bytes(4, device); }

  FunctionDef& Input(const std::string& name, TF_DataType type = TF_FLOAT) {
    signature_ += wire::Bytes(2, wire::Bytes(1, name) + wire::Int(3, type));
    return *this;
  }

  FunctionDef& Output(const std::string& name, const std::string& source) {
    signature_ += wire::Bytes(3, wire::Bytes(1, name) + wire::Int(3, TF_FLOAT));
    body_ += wire::Entry(4, name, source);
    return *this;
  }

  // `fields` are further fields of the NodeDef, from the functions above.
  FunctionDef& Node(const std::string& name, const std::string& op, const Strings& inputs,
                    std::string fields = TypeAttr("T", TF_FLOAT)) {
    for (const auto& input : inputs) fields += wire::Bytes(3, input);
    body_ += wire::Bytes(3, wire::Bytes(1, name) + wire::Bytes(2, op) + fields);
    return *this;
  }

  std::string bytes() const { return wire::Bytes(1, signature_) + body_; }

  void AddTo(TFE_Context* context, TF_Status* status) const {
    const std::string def = bytes();
    TFE_ContextAddFunctionDef(context, def.data(), def.size(), status);
  }

 private:
  std::string signature_, body_;
};

#endif  // FERROFLOW_CTESTS_SUPPORT_FUNCTION_DEF_H_
