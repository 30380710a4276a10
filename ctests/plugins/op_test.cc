// Defining ops, their shape functions, and loading libraries of them.
#include "plugins/support.h"

namespace {

using OpTest = PluginTest;
using ShapeHandle = Owned<TF_ShapeHandle, TF_DeleteShapeHandle>;
using wire::Bytes, wire::Get, wire::GetInt, wire::Int;

std::string Listed(const std::string& name) {
  for (const auto& op : wire::All(Buffer(TF_GetAllOpList()).bytes(), 1)) {
    if (Get(op, 1) == name) return op;
  }
  return "";
}

std::string TypeList(const std::string& numbers) { return Bytes(1, Bytes(6, numbers)); }

TEST_F(OpTest, FlagsAndDeprecationAreListed) {
  TF_OpDefinitionBuilder* builder = NewOpDefinition("Flagged", {"x: uint8"}, {"y: uint32"});
  TF_OpDefinitionBuilderSetIsCommutative(builder, true);
  TF_OpDefinitionBuilderSetIsAggregate(builder, true);
  TF_OpDefinitionBuilderSetIsStateful(builder, true);
  TF_OpDefinitionBuilderSetAllowsUninitializedInput(builder, true);
  TF_OpDefinitionBuilderDeprecated(builder, 4, "use another");
  Register(builder);
  const std::string op = Listed("Flagged");
  for (const int flag : {16, 17, 18, 19}) EXPECT_EQ(GetInt(op, flag), 1) << flag;
  EXPECT_EQ(Get(op, 8), Int(1, 4) + Bytes(2, "use another"));
  EXPECT_EQ(TF_OpIsStateful("Flagged", status), 1);
  TF_DeleteOpDefinitionBuilder(NewOpDefinition("Abandoned", {}, {}));
  EXPECT_EQ(Listed("Abandoned"), "");
}

TEST_F(OpTest, AFlagCanBeSetToFalse) {
  FERROFLOW_ONLY("sets a flag whatever the argument");
  TF_OpDefinitionBuilder* builder = NewOpDefinition("NotStateful", {}, {});
  TF_OpDefinitionBuilderSetIsStateful(builder, false);
  Register(builder);
  EXPECT_EQ(TF_OpIsStateful("NotStateful", status), 0);
}

TEST_F(OpTest, EveryFormOfAttributeSpec) {
  const std::string real = "\1\2\3\4\5\6\11\16\21\23\26\27", quantized = "\13\14\15\17\20";
  const std::string dim_of_2 = Bytes(2, Int(1, 2)), minimum = Int(5, 1) + Int(6, 2);
  // After the name, the AttrDef has a type (2), a default (3), a minimum (5, 6) and allowed values
  // (7).
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a: int >= 2", Bytes(2, "int") + minimum},
      {"b:int>=-3= -1", Bytes(2, "int") + Bytes(3, Int(3, -1)) + Int(5, 1) + Int(6, -3)},
      {"c: string = 'a\\n\"b'", Bytes(2, "string") + Bytes(3, Bytes(2, "a\n\"b"))},
      {"d: float = 5e-1", Bytes(2, "float") + Bytes(3, std::string("\x25\0\0\0\x3f", 5))},
      {"e: bool = true", Bytes(2, "bool") + Bytes(3, Int(5, 1))},
      {"f: type = DT_INT32", Bytes(2, "type") + Bytes(3, Int(6, 3))},
      {"g: shape = { dim { size: 2 } }", Bytes(2, "shape") + Bytes(3, Bytes(7, dim_of_2))},
      {"h: func", Bytes(2, "func")},
      {"i: { 'x', \"y\\\"\", } = 'x'", Bytes(2, "string") + Bytes(3, Bytes(2, "x")) +
                                           Bytes(7, Bytes(1, Bytes(2, "x") + Bytes(2, "y\"")))},
      {"j: {float32, float64, half, bool}", Bytes(2, "type") + Bytes(7, TypeList("\1\2\23\12"))},
      {"k: realnumbertype", Bytes(2, "type") + Bytes(7, TypeList(real))},
      {"l: {quantizedtype, string}", Bytes(2, "type") + Bytes(7, TypeList(quantized + "\7"))},
      {"m: numbertype",
       Bytes(2, "type") +
           Bytes(7, TypeList("\1\2\3\4\5\6\10\11\13\14\15\16\17\20\21\22\23\26\27"))},
      {"n: list ( int ) >= 2 = [1, 2]",
       Bytes(2, "list(int)") + Bytes(3, Bytes(1, Bytes(3, "\1\2"))) + minimum},
      {"o: list(string) = []", Bytes(2, "list(string)") + Bytes(3, Bytes(1, ""))},
      {"p: list({int32, float})", Bytes(2, "list(type)") + Bytes(7, TypeList("\3\1"))},
      {"q: list(shape) = [{ dim { size: 2 } }, {}]",
       Bytes(2, "list(shape)") + Bytes(3, Bytes(1, Bytes(7, dim_of_2) + Bytes(7, "")))},
      {"r: list(tensor)", Bytes(2, "list(tensor)")},
      {"s: list(type) = [DT_FLOAT, DT_BOOL]", Bytes(2, "list(type)") + Bytes(3, TypeList("\1\12"))},
  };
  Strings specs;
  for (const auto& [spec, expected] : cases) specs.push_back(spec);
  Register(NewOpDefinition("EveryAttr", {}, {}, specs));
  const Strings attrs = wire::All(Listed("EveryAttr"), 4);
  ASSERT_EQ(attrs.size(), cases.size());
  for (size_t i = 0; i < attrs.size(); i++) {
    EXPECT_EQ(attrs[i], Bytes(1, specs[i].substr(0, 1)) + cases[i].second) << specs[i];
  }
}

TEST_F(OpTest, EveryFormOfArgumentSpec) {
  const Strings inputs = {"a: int32",      "b: T",  "c: N * T",
                          "d: Ref(float)", "e: Ts", "f: Ref ( M*string )"};
  Register(NewOpDefinition("EveryArg", inputs, {"g: resource"},
                           {"T: type", "N: int", "M: int >= 0", "Ts: list(type)"}));
  const std::string op = Listed("EveryArg");
  const Strings expected = {Bytes(1, "a") + Int(3, 3),
                            Bytes(1, "b") + Bytes(4, "T"),
                            Bytes(1, "c") + Bytes(4, "T") + Bytes(5, "N"),
                            Bytes(1, "d") + Int(3, 1) + Int(16, 1),
                            Bytes(1, "e") + Bytes(6, "Ts"),
                            Bytes(1, "f") + Int(3, 7) + Bytes(5, "M") + Int(16, 1)};
  EXPECT_EQ(wire::All(op, 2), expected);
  Dims minimums;
  for (const auto& attr : wire::All(op, 4))
    minimums.push_back(GetInt(attr, 5) ? GetInt(attr, 6) : -1);
  EXPECT_EQ(minimums, (Dims{-1, 1, 0, 1}));
  EXPECT_EQ(TF_OpIsStateful("EveryArg", status), 1) << "it has a resource";
}

TEST_F(OpTest, FaultyDefinitionsAreRefused) {
  FERROFLOW_ONLY("aborts");
  const std::vector<std::tuple<Strings, Strings, std::string>> cases = {
      {{}, {"a int"}, "Expected ':'"},
      {{},
       {"a: integer"},
       "Trouble parsing type string at 'integer' from Attr(\"a: integer\") for Op Refused"},
      {{}, {"a: list(int"}, "Expected ')'"},
      {{}, {"a: {float, real}"}, "Unrecognized type string 'real'"},
      {{}, {"a: {'open}"}, "Trouble parsing allowed string"},
      {{}, {"a: float >= 1"}, "Extra '>= 1'"},
      {{}, {"a: int >= x"}, "lower limit"},
      {{}, {"a: int = 'x'"}, "Could not parse default value"},
      {{}, {"a: list(int) = 1"}, "Could not parse default value"},
      {{}, {"a: int >= 2 = 1"}, "must be at least minimum 2"},
      {{}, {"a: {'x'} = 'y'"}, "not in the list of allowed values"},
      {{}, {"float: int"}, "matches a data type"},
      {{"a: float"}, {"a: int"}, "Duplicate name: a"},
      {{"X: float"}, {}, "lower case"},
      {{"x: T"}, {}, "Reference to unknown attr 'T'"},
      {{"x: T"}, {"T: int"}, "isn't type or list(type)"},
      {{"x: N * float"}, {"N: float"}, "used as length"},
      {{"x: N * T"}, {"N: int", "T: list(type)"}, "cannot be repeated"},
      {{"x: Ref(float"}, {}, "Expected ')'"},
      {{"é"}, {}, "Expected a name"},
  };
  for (const auto& [inputs, attrs, message] : cases) {
    TF_RegisterOpDefinition(NewOpDefinition("Refused", inputs, {}, attrs), status);
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT, message);
  }
  TF_RegisterOpDefinition(NewOpDefinition("lower", {}, {}), status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Invalid name: lower");
  TF_RegisterOpDefinition(NewOpDefinition("MatMul", {}, {}), status);
  EXPECT_STATUS(status, TF_ALREADY_EXISTS, "MatMul");
  EXPECT_EQ(Listed("Refused"), "");
}

TEST_F(OpTest, NodesAreValidatedLikeAnyOther) {
  Register(NewOpDefinition("Checked", {"x: T"}, {"y: T"},
                           {"T: {float}", "n: int >= 2 = 2", "mode: {'a'} = 'a'"}));
  const TF_Output x = Const(graph, "x", Scalar(1.0f));
  Node(graph, "Checked", "type", {Placeholder(graph, "i")}).Finish(status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "not in the list of allowed values");
  Node(graph, "Checked", "mode", {x}).Text("mode", "b").Finish(status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "not in the list of allowed values");
  Node(graph, "Checked", "n", {x}).Int("n", 1).Finish(status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "must be at least minimum");
  EXPECT_EQ(graphs::AttrOf(Node(graph, "Checked", "good", {x}).Add().oper, "n"), Int(3, 2));
}

class ShapeTest : public PluginTest {
 protected:
  using Derive =
      std::function<void(TF_ShapeInferenceContext*, TF_ShapeHandle*, TF_ShapeHandle*, TF_Status*)>;

  static void SetUpTestSuite() {
    Register(NewOpDefinition("Shaped", {"x: T"}, {"y: T"}, {"T: type"}));
  }

  // What `derive` makes of an input of that shape, with {-2} for an unknown rank and {-3} for an
  // error in `status`.
  Dims Infer(const Dims& input, const Derive& derive) {
    script.shape = [&](TF_ShapeInferenceContext* ctx, TF_Status* status) {
      ShapeHandle shape(TF_NewShapeHandle()), result(TF_NewShapeHandle());
      TF_ShapeInferenceContextGetInput(ctx, 0, shape, status);
      derive(ctx, shape, result, status);
      if (TF_GetCode(status) == TF_OK) TF_ShapeInferenceContextSetOutput(ctx, 0, result, status);
    };
    Graph graph;
    Node x(graph, "Placeholder", "x");
    if (input != unknown) x.Shape("shape", input);
    TF_Operation* y = Node(graph, "Shaped", "y", {x.Type("dtype", TF_FLOAT).Add()}).Finish(status);
    return y ? graphs::ShapeOf(graph, {y, 0}) : refused;
  }

  const Dims unknown = {-2}, refused = {-3};
};

TEST_F(ShapeTest, RankChecksFailOnAMismatchAndPassOnAnUnknownRank) {
  const auto exactly = TF_ShapeInferenceContextWithRank,
             least = TF_ShapeInferenceContextWithRankAtLeast,
             most = TF_ShapeInferenceContextWithRankAtMost;
  const std::vector<std::tuple<decltype(exactly), Dims, Dims, std::string>> cases = {
      {exactly, {3, -1}, {3, -1}, ""},
      {exactly, {3}, refused, "Shape must be rank 2"},
      {exactly, unknown, {-1, -1}, ""},
      {least, {1, 2, 3}, {1, 2, 3}, ""},
      {least, {3}, refused, "Shape must be at least rank 2"},
      {least, unknown, unknown, ""},
      {most, {3}, {3}, ""},
      {most, {1, 2, 3}, refused, "Shape must be at most rank 2"},
      {most, unknown, unknown, ""},
  };
  for (const auto& [check, input, output, message] : cases) {
    const auto call = [check = check](auto* ctx, auto* in, auto* out, auto* status) {
      check(ctx, in, 2, out, status);
    };
    EXPECT_EQ(Infer(input, call), output);
    EXPECT_STATUS(status, message.empty() ? TF_OK : TF_INVALID_ARGUMENT, message);
  }
}

TEST_F(ShapeTest, Subshapes) {
  const Dims all = {10, 20, 30, 40};
  const std::vector<std::tuple<Dims, int64_t, int64_t, Dims>> cases = {
      {all, 1, -1, {20, 30}}, {all, -2, 9, {30, 40}}, {all, 4, 4, {}},
      {all, 3, 1, refused},   {all, -5, 1, refused},  {unknown, 0, 1, unknown},
  };
  for (const auto& [input, start, end, output] : cases) {
    const auto cut = [start = start, end = end](auto* ctx, auto* in, auto* out, auto* status) {
      TF_ShapeInferenceContextSubshape(ctx, in, start, end, out, status);
    };
    EXPECT_EQ(Infer(input, cut), output) << start << ' ' << end;
  }
}

TEST_F(ShapeTest, ShapesAreBuiltFromRanksAndSizes) {
  const auto rank_and_scalar = [](auto* ctx, auto* in, auto* out, auto* status) {
    ShapeHandle vector(
        TF_ShapeInferenceContextVectorFromSize(ctx, TF_ShapeInferenceContextRank(ctx, in)));
    TF_ShapeInferenceContextConcatenateShapes(
        ctx, vector, ShapeHandle(TF_ShapeInferenceContextScalar(ctx)), out, status);
  };
  EXPECT_EQ(Infer({4, 5, 9}, rank_and_scalar), Dims{3});
  EXPECT_EQ(Infer(unknown, rank_and_scalar), Dims{-1});
  const auto twice = [](auto* ctx, auto* in, auto* out, auto* status) {
    TF_ShapeInferenceContextConcatenateShapes(ctx, in, in, out, status);
  };
  EXPECT_EQ(Infer({1, -1}, twice), (Dims{1, -1, 1, -1}));
  EXPECT_EQ(Infer(unknown, twice), unknown);
}

TEST_F(ShapeTest, TheContextDescribesTheNode) {
  const auto inspect = [](auto* ctx, auto* in, auto* out, auto* status) {
    EXPECT_EQ(TF_ShapeInferenceContextNumInputs(ctx), 1);
    EXPECT_TRUE(TF_ShapeInferenceContextRankKnown(ctx, in));
    Owned<TF_DimensionHandle, TF_DeleteDimensionHandle> dim(TF_NewDimensionHandle());
    for (const auto& [axis, size] : {std::pair{0, 7}, {1, -1}, {-2, 7}}) {
      TF_ShapeInferenceContextDim(ctx, in, axis, dim);
      EXPECT_EQ(TF_DimensionHandleValueKnown(dim), size >= 0);
      EXPECT_EQ(TF_DimensionHandleValue(dim), size);
    }
    TF_DataType type = TF_BOOL;
    TF_ShapeInferenceContext_GetAttrType(ctx, "U", &type, status);
    EXPECT_STATUS(status, TF_NOT_FOUND, "No attr named 'U'");
    TF_ShapeInferenceContext_GetAttrType(ctx, "T", &type, status);
    EXPECT_EQ(type, TF_FLOAT);
    TF_ShapeInferenceContextSetOutput(ctx, 1, in, status);
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "output index out of range");
    TF_ShapeInferenceContextGetInput(ctx, 1, out, status);
  };
  EXPECT_EQ(Infer({7, -1}, inspect), refused);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "input index out of range");
  script = {};
  EXPECT_EQ(
      graphs::ShapeOf(graph, Node(graph, "Shaped", "y", {Const(graph, "x", Scalar(1))}).Add()),
      unknown);
}

TEST_F(OpTest, ALibraryListsJustItsOwnOpsEveryTime) {
  for (int time = 0; time < 2; time++) {
    const Library library = Load("scale_op", status);
    ASSERT_OK(status);
    const TF_Buffer list = TF_GetOpList(library);
    EXPECT_EQ(wire::All({static_cast<const char*>(list.data), list.length}, 1),
              Strings{Listed("Scale")});
  }
}

TEST_F(OpTest, TheExampleRunsEagerlyAndInGraphs) {
  Load("scale_op", status);
  EXPECT_EQ(Read(Run("Scale", {Matrix()})), (Floats{2, 4, 6, 8}));
  Run("Scale", {Make<double>({}, {1})});
  EXPECT_STATUS(status, TF_NOT_FOUND, "Scale");

  const TF_Output x =
      Node(graph, "Placeholder", "x").Type("dtype", TF_FLOAT).Shape("shape", {2}).Add();
  Node node(graph, "Scale", "y", {x});
  TF_SetAttrFloat(node, "factor", -3);
  const TF_Output y = node.Add();
  EXPECT_EQ(graphs::ShapeOf(graph, y), Dims{2});
  EXPECT_EQ(Session(graph).Fetch<float>({y}, {{x, MakeTensor<float>({2}, {1, 2})}}),
            (Floats{-3, -6}));
}

TEST_F(OpTest, AFailedLoadSaysWhy) {
  EXPECT_EQ(Load("absent", status), nullptr);
  EXPECT_STATUS(status, TF_NOT_FOUND, "absent.so");
  EXPECT_EQ(Load("faulty_op", status), nullptr);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Reference to unknown attr 'Missing'");
}

TEST_F(OpTest, ALibraryBuiltOnTensorFlowsCxxIsRefusedByName) {
  FERROFLOW_ONLY("has the C++ symbols");
  EXPECT_EQ(Load("cxx_op", status), nullptr);
  EXPECT_STATUS(status, TF_UNIMPLEMENTED, "cxx_op.so is built on TensorFlow's C++ API");
}

TEST_F(OpTest, ALibraryWhoseOpsAreBuiltInNeedNotLoad) {
  FERROFLOW_ONLY("would run the library");
  const Library library = Load("cxx_text_op", status);
  ASSERT_OK(status);
  const TF_Buffer ops = TF_GetOpList(library);
  const std::string list(static_cast<const char*>(ops.data), ops.length);
  EXPECT_NE(list.find("CaseFoldUTF8"), std::string::npos);
  EXPECT_EQ(list.find("RougeL"), std::string::npos);
}

}  // namespace
