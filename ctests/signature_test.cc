// The FF_ functions for signatures and options.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "support/graph.h"
#include "tensorflow/c/eager/c_api.h"

namespace graphs {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<const char*>;

// `serving_default` subtracts `b`, which defaults to 1, from `a`. `wait` never ends.
constexpr char kModel[] = R"(meta_graphs {
  meta_info_def { tags: "serve" }
  graph_def {
    node { name: "in_a" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "in_b" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "sub" op: "Sub" input: ["in_a", "in_b"]
           attr { key: "T" value { type: DT_FLOAT } } }
    node { name: "neg" op: "Neg" input: "in_a" attr { key: "T" value { type: DT_FLOAT } } }
    node { name: "queue" op: "FIFOQueueV2"
           attr { key: "component_types" value { list { type: DT_FLOAT } } } }
    node { name: "next" op: "QueueDequeueV2" input: "queue"
           attr { key: "component_types" value { list { type: DT_FLOAT } } } }
  }
  signature_def { key: "serving_default" value {
    inputs { key: "a" value { name: "in_a:0" dtype: DT_FLOAT
                              tensor_shape { dim { size: -1 } dim { size: 2 } } } }
    inputs { key: "b" value { name: "in_b:0" dtype: DT_FLOAT tensor_shape { unknown_rank: true } } }
    outputs { key: "difference" value { name: "sub:0" dtype: DT_FLOAT } }
    outputs { key: "negated" value { name: "neg:0" dtype: DT_FLOAT } }
    defaults { key: "b" value { dtype: DT_FLOAT float_val: 1 } } } }
  signature_def { key: "wait"
                  value { outputs { key: "item" value { name: "next:0" dtype: DT_FLOAT } } } }
})";

class SignatureTest : public testing::Test {
 protected:
  Status status;
  std::string dir = testing::TempDir() + "signature_XXXXXX";
  Tensor a = MakeTensor<float>({1, 2}, {5, 7}), b = Scalar(3.0f);
  Session session{static_cast<TF_Session*>(nullptr)};

  void SetUp() override {
    FERROFLOW_ONLY("has no FF_ functions");
    std::ofstream(fs::path(mkdtemp(dir.data())) / "saved_model.pbtxt") << kModel;
    session.reset(LOOK_UP(FF_LoadSavedModel)(dir.c_str(), nullptr, status));
    ASSERT_OK(status);
  }
  void TearDown() override { fs::remove_all(dir); }

  // Empty names are passed as null.
  std::vector<Floats> Run(const char* signature, const Names& input_names,
                          const std::vector<TF_Tensor*>& inputs, const Names& output_names,
                          size_t count) {
    const auto names = [](const Names& all) { return all.empty() ? nullptr : all.data(); };
    std::vector<TF_Tensor*> outputs(count, b);
    const auto run = LOOK_UP(FF_SessionRunSignature);
    run(session, signature, names(input_names), inputs.data(), inputs.size(), names(output_names),
        outputs.data(), count, status);
    std::vector<Floats> values;
    for (TF_Tensor* output : outputs) {
      if (output) values.push_back(ValuesOf<float>(Tensor(output)));
    }
    return values;
  }
};

TEST_F(SignatureTest, ListsSignaturesAndTheirTensors) {
  ASSERT_EQ(LOOK_UP(FF_SessionNumSignatures)(session), 2);
  EXPECT_STREQ(LOOK_UP(FF_SignatureName)(LOOK_UP(FF_SessionSignature)(session, 1)), "wait");
  const FF_Signature* signature = LOOK_UP(FF_SessionSignatureByName)(session, nullptr, status);
  EXPECT_EQ(signature, LOOK_UP(FF_SessionSignature)(session, 0));
  ASSERT_EQ(LOOK_UP(FF_SignatureNumInputs)(signature), 2);
  ASSERT_EQ(LOOK_UP(FF_SignatureNumOutputs)(signature), 2);

  const auto input = LOOK_UP(FF_SignatureInput);
  const FF_TensorSpec first = *input(signature, 0), second = *input(signature, 1);
  EXPECT_EQ((Strings{first.name, first.tensor_name, second.name}), (Strings{"a", "in_a:0", "b"}));
  EXPECT_EQ(first.dtype, TF_FLOAT);
  EXPECT_EQ(Dims(first.dims, first.dims + first.num_dims), (Dims{-1, 2}));
  EXPECT_EQ(second.num_dims, -1);
  EXPECT_TRUE(second.has_default && !first.has_default);
  EXPECT_STREQ(LOOK_UP(FF_SignatureOutput)(signature, 1)->name, "negated");

  for (int index : {-1, 2}) {
    EXPECT_EQ(input(signature, index), nullptr);
    EXPECT_EQ(LOOK_UP(FF_SessionSignature)(session, index), nullptr);
  }
  EXPECT_EQ(input(nullptr, 0), nullptr);
}

TEST_F(SignatureTest, RunsByNamesOrInOrder) {
  using Results = std::vector<Floats>;
  EXPECT_EQ(Run("serving_default", {"b", "a"}, {b, a}, {"negated", "difference"}, 2),
            (Results{{-5, -7}, {2, 4}}));
  EXPECT_EQ(Run(nullptr, {}, {a, b}, {}, 2), (Results{{2, 4}, {-5, -7}}));
  EXPECT_EQ(Run(nullptr, {"a"}, {a}, {"difference"}, 1), (Results{{4, 6}}));
}

TEST_F(SignatureTest, NamesEachMistakeAndGivesNoResults) {
  const Tensor ints = MakeTensor<int32_t>({1, 2}, {5, 7});
  const std::tuple<Names, std::vector<TF_Tensor*>, const char*, const char*> cases[] = {
      {{"c"}, {a}, "negated", "no input 'c'; it has 'a', 'b'"},
      {{"a"}, {a}, "sum", "no output 'sum'; it has 'difference', 'negated'"},
      {{"b"}, {b}, "negated", "input 'a' is not given"},
      {{"a", "a"}, {a, a}, "negated", "input 'a' is given twice"},
      {{"a"}, {ints}, "negated", "input 'a' is int32 [1,2]"},
      {{"a"}, {b}, "negated", "takes float [?,2]"},
      {{"a"}, {nullptr}, "negated", "null"},
      {{nullptr}, {a}, "negated", "null"},
      {{}, {a}, "negated", "without names"},
  };
  for (const auto& [names, inputs, output, fragment] : cases) {
    EXPECT_TRUE(Run(nullptr, names, inputs, {output}, 1).empty());
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT, fragment);
  }
  Run("predict", {}, {}, {}, 0);
  EXPECT_STATUS(status, TF_NOT_FOUND, "no signature 'predict'; it has 'serving_default', 'wait'");
}

TEST_F(SignatureTest, EitherLoaderGivesSignatures) {
  const char* tag = "serve";
  session.reset(TF_LoadSessionFromSavedModel(SessionOptions(), nullptr, dir.c_str(), &tag, 1,
                                             Graph(), nullptr, status));
  EXPECT_EQ(Run(nullptr, {"a"}, {a}, {"negated"}, 1), (std::vector<Floats>{{-5, -7}}));
  EXPECT_EQ(LOOK_UP(FF_SessionNumSignatures)(Session(Graph())), 0);
}

TEST_F(SignatureTest, ATimeoutEndsARun) {
  SessionOptions options;
  LOOK_UP(FF_SessionOptionsSetTimeout)(options, -1, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "-1");
  LOOK_UP(FF_SessionOptionsSetTimeout)(options, 10, status);
  session.reset(LOOK_UP(FF_LoadSavedModel)(dir.c_str(), options, status));
  Run("wait", {}, {}, {}, 1);
  EXPECT_STATUS(status, TF_DEADLINE_EXCEEDED);
}

TEST_F(SignatureTest, ThePrecisionIsChecked) {
  SessionOptions options;
  LOOK_UP(FF_SessionOptionsSetPrecision)(options, "quick", status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "quick");
  LOOK_UP(FF_SessionOptionsSetPrecision)(options, nullptr, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "precision");

  // The option counts, and not the environment.
  setenv("FERROFLOW_PRECISION", "slow", 1);
  session.reset(LOOK_UP(FF_LoadSavedModel)(dir.c_str(), options, status));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "FERROFLOW_PRECISION");
  LOOK_UP(FF_SessionOptionsSetPrecision)(options, "fast", status);
  session.reset(LOOK_UP(FF_LoadSavedModel)(dir.c_str(), options, status));
  unsetenv("FERROFLOW_PRECISION");
  Run(nullptr, {"a"}, {a}, {"difference"}, 1);
  EXPECT_OK(status);
}

TEST_F(SignatureTest, TheThreadCountTakesEffect) {
  const Tensor large = MakeTensor({1 << 19, 2}, Floats(1 << 20));
  SessionOptions options;
  LOOK_UP(FF_SessionOptionsSetThreads)(options, 37, status);
  session.reset(LOOK_UP(FF_LoadSavedModel)(dir.c_str(), options, status));
  Run(nullptr, {"a"}, {large}, {"difference"}, 1);
#ifdef __linux__
  EXPECT_GE(std::distance(fs::directory_iterator("/proc/self/task"), {}), 37);
#endif

  LOOK_UP(FF_SessionOptionsSetThreads)(options, -2, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "-2");
  const Owned<TFE_ContextOptions, TFE_DeleteContextOptions> eager(TFE_NewContextOptions());
  LOOK_UP(FF_ContextOptionsSetThreads)(eager, -2, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "-2");
  LOOK_UP(FF_ContextOptionsSetThreads)(eager, 1, status);
  EXPECT_OK(status);
}

}  // namespace
}  // namespace graphs
