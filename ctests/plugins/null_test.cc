// A null pointer, in any position of the functions that a plugin's callbacks use, gives an error and not a crash.
#include <array>

#include "plugins/support.h"

namespace {

// Calls functions with one null pointer at a time, and harmless values for the other arguments.
class Sweep {
 public:
  int calls = 0;

  template <typename T>
  void Offer(T* object) {
    offered_[typeid(T*).name()] = const_cast<std::remove_const_t<T>*>(object);
  }

  template <typename... Functions>
  void Call(Functions... functions) {
    (CallOne(functions), ...);
  }

 private:
  template <typename Result, typename... Args>
  void CallOne(Result (*function)(Args...)) {
    CallOne(function, std::index_sequence_for<Args...>());
  }

  template <typename Result, typename... Args, size_t... Positions>
  void CallOne(Result (*function)(Args...), std::index_sequence<Positions...>) {
    const std::array<bool, sizeof...(Args)> is_pointer = {std::is_pointer_v<Args>...};
    for (size_t null = 0; null < is_pointer.size(); null++) {
      if (!is_pointer[null]) continue;
      scratch_ = {};
      function(Argument<Args>(Positions, null)...);
      calls++;
    }
  }

  template <typename T>
  T Argument(size_t position, size_t null) {
    if constexpr (!std::is_pointer_v<T> || std::is_function_v<std::remove_pointer_t<T>>) {
      return T{};
    } else {
      const auto offered = offered_.find(typeid(T).name());
      void* pointer = offered == offered_.end() ? scratch_.at(position).data() : offered->second;
      return position == null ? nullptr : static_cast<T>(pointer);
    }
  }

  std::map<std::string, void*> offered_;
  // Zeros, for output arguments and arrays.
  std::array<std::array<uint64_t, 8>, 9> scratch_ = {};
};

TEST_F(PluginTest, NullArgumentsAreRefused) {
  FERROFLOW_ONLY("crashes");
  DefineScripted("Swept", {"x: resource"}, {"y: float"}, {"T: list(int) = [1]"});
  Status reported;
  const Tensor tensor = Scalar(1.0f);
  const Owned<TF_ShapeHandle, TF_DeleteShapeHandle> shape(TF_NewShapeHandle());
  Sweep sweep;
  sweep.Offer(reported.get());
  sweep.Offer<const TF_Tensor>(tensor);
  sweep.Offer(shape.get());
  sweep.Offer("T");
  script.shape = [&](auto* ctx, auto*) {
    sweep.Offer(ctx);
    sweep.Call(TF_ShapeInferenceContextGetInput, TF_ShapeInferenceContextSetOutput, TF_ShapeInferenceContextWithRank,
               TF_ShapeInferenceContextSubshape, TF_ShapeInferenceContextConcatenateShapes,
               TF_ShapeInferenceContextRank, TF_ShapeInferenceContext_GetAttrType,
               TF_ShapeInferenceContextSetUnknownShape);
  };
  script.create = [&](auto* ctx, auto*) {
    sweep.Offer(ctx);
    sweep.Call(TF_OpKernelConstruction_GetAttrSize, TF_OpKernelConstruction_GetAttrInt32,
               TF_OpKernelConstruction_GetAttrInt64List, TF_OpKernelConstruction_GetAttrStringList,
               TF_OpKernelConstruction_GetAttrFunction, TF_OpKernelConstruction_HasAttr,
               TF_OpKernelConstruction_GetName, TF_OpKernelConstruction_Failure);
  };
  script.compute = [&](auto* ctx, auto*) {
    sweep.Offer(ctx);
    TF_GetInput(ctx, 0, nullptr, reported);
    EXPECT_STATUS(reported, TF_INVALID_ARGUMENT, "null");
    sweep.Call(TF_NumInputs, TF_GetInputByName, TF_InputRange, TF_SetOutput, TF_GetStream, TF_GetOpKernelName,
               TF_GetRendezvous, TF_AssignUpdateVariable, TF_GetInputTensorFromVariable, TF_TemporaryVariable,
               TF_DestroyTemporaryVariable, TF_AddNVariant, TF_ZerosLikeVariant, TF_OpKernelContext_Failure);
  };
  const TF_Output variable = Node(graph, "VarHandleOp", "v").Type("dtype", TF_FLOAT).Shape("shape", {}).Add();
  const TF_Output y = Node(graph, "Swept", "y", {variable}).Add();
  Session(graph).Run({}, {y}, {}, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "update_func is null");
  EXPECT_GT(sweep.calls, 80);
}

}  // namespace
