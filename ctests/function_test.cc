// Functions made from graphs, and the functions of a graph.
#include <cstdlib>
#include <optional>

#include "support/graph.h"

namespace graphs {
namespace {

using Function = Owned<TF_Function, TF_DeleteFunction>;

std::string DefOf(TF_Function* function) {
  return Written([&](TF_Buffer* buffer, TF_Status* status) {
    TF_FunctionToFunctionDef(function, buffer, status);
  });
}

// The names in a definition, as "inputs | node(inputs) ... | output=source ...".
std::string Outline(TF_Function* function) {
  const std::string def = DefOf(function), signature = wire::Get(def, 1);
  std::string text;
  for (const auto& arg : wire::All(signature, 2)) text += wire::Get(arg, 1) + " ";
  text += "|";
  for (const auto& node : wire::All(def, 3)) {
    std::string inputs;
    for (const auto& input : wire::All(node, 3)) inputs += (inputs.empty() ? "" : " ") + input;
    text += " " + wire::Get(node, 1) + "(" + inputs + ")";
  }
  text += " |";
  for (const auto& arg : wire::All(signature, 3)) {
    text += " " + wire::Get(arg, 1) + "=" + wire::Lookup(def, 4, wire::Get(arg, 1));
  }
  return text;
}

class FunctionTest : public testing::Test {
 protected:
  Graph body, host;
  Status status;
  const TF_Output a = Placeholder(body, "a"), b = Placeholder(body, "b");

  Function Define(const Outputs& inputs, const Outputs& outputs,
                  const std::optional<Operations>& opers = {},
                  const std::vector<const char*>& names = {}, const char* name = "f") {
    return Function(TF_GraphToFunction(
        body, name, 0, opers ? opers->size() : -1, opers ? opers->data() : nullptr, inputs.size(),
        inputs.data(), outputs.size(), outputs.data(), names.empty() ? nullptr : names.data(),
        nullptr, nullptr, status));
  }

  Function Identity(const char* name) { return Define({a}, {a}, Operations{}, {}, name); }

  // All the results of calling the function on scalars.
  Ints Call(TF_Function* function, const Ints& arguments) {
    Graph graph;
    TF_GraphCopyFunction(graph, function, nullptr, status);
    EXPECT_OK(status);
    Outputs inputs, outputs;
    for (const int32_t value : arguments)
      inputs.push_back(Const(graph, std::to_string(inputs.size()), Scalar(value)));
    TF_Operation* call = Node(graph, TF_FunctionName(function), "call", inputs).Add().oper;
    for (int i = 0; i < TF_OperationNumOutputs(call); i++) outputs.push_back({call, i});
    return Session(graph).Fetch(outputs, {}, {call});
  }

  void Expect(const Function& function, const std::string& outline, const Ints& arguments,
              const Ints& results) {
    ASSERT_OK(status);
    EXPECT_EQ(Outline(function), outline);
    EXPECT_EQ(Call(function, arguments), results) << outline;
  }

  // Programs compare these messages whole.
  void ExpectRefusal(const Function& function, TF_Code code, const std::string& message) {
    EXPECT_EQ(function.get(), nullptr);
    EXPECT_STATUS(status, code);
    EXPECT_EQ(TF_Message(status), message);
  }

  // The host's gradient links, as "function>gradient".
  Strings Links() {
    Strings links;
    for (const auto& link : wire::All(wire::Get(GraphDefOf(host), 2), 2)) {
      links.push_back(wire::Get(link, 1) + ">" + wire::Get(link, 2));
    }
    std::sort(links.begin(), links.end());
    return links;
  }
};

TEST_F(FunctionTest, InputsMayBeReturned) {
  Expect(Define({a, b}, {b, a}), "a_0 b_0 | | b=b_0 a=a_0", {1, 2}, {2, 1});
  Expect(Define({a, b}, {a, a}), "a_1 b | | a=a_1 a_0=a_1", {1, 2}, {1, 1});
  Expect(Define({a, b}, {b, a}, {}, {"first", "second"}), "a b | | first=b second=a", {1, 2},
         {2, 1});
}

TEST_F(FunctionTest, OutputsClaimNamesFirstThenInputsThenNodes) {
  const TF_Output sum = Sum(body, "sum", a, b);
  Expect(Define({a, b}, {sum}), "a b | sum_0(a b) | sum=sum_0:sum:0", {1, 2}, {3});
  Expect(Define({a, b}, {sum, sum}), "a b | sum_1(a b) | sum=sum_1:sum:0 sum_0=sum_1:sum:0", {1, 2},
         {3, 3});
  Expect(Define({a, b}, {sum}, {}, {"a"}), "a_0 b | sum(a_0 b) | a=sum:sum:0", {1, 2}, {3});
  Expect(Define({a, b}, {}), "a b | sum(a b) |", {1, 2}, {});
}

TEST_F(FunctionTest, ArgumentNamesAreNormalised) {
  const TF_Output input = Placeholder(body, "1/Some-Scope/In"), digits = Placeholder(body, "42");
  const TF_Output sum = Sum(body, "Scope/Sum", input, digits);
  Expect(Define({input, digits}, {sum}, {{sum.oper}}),
         "some_scope_in unknown | Scope/Sum(some_scope_in unknown) | scope_sum=Scope/Sum:sum:0",
         {1, 2}, {3});
}

TEST_F(FunctionTest, ABodyMayBePartOfTheGraph) {
  const TF_Output ten = Const(body, "ten", Scalar(10));
  const TF_Output first = Sum(body, "first", a, b), second = Sum(body, "second", first, ten);
  Expect(Define({}, {ten}, {{ten.oper}}), "| ten_0() | ten=ten_0:output:0", {}, {10});
  Expect(Define({first}, {second}, {{ten.oper, second.oper}}),
         "first | ten() second_0(first ten:output:0) | second=second_0:sum:0", {5}, {15});
}

TEST_F(FunctionTest, EdgesNameAnOutputAndAnIndex) {
  const TF_Output zero = Const(body, "zero", Scalar(0)),
                  all = Const(body, "all", MakeTensor<int32_t>({3}, {7, 8, 9}));
  TF_Operation* split = Node(body, "Split", "parts", {zero, all}).Int("num_split", 3).Add().oper;
  Expect(Define({a, b}, {{split, 1}}, {}, {"out"}),
         "a b | zero() all() parts(zero:output:0 all:output:0) | out=parts:output:1", {0, 0}, {8});
  ExpectRefusal(Define({{split, 1}}, {}), TF_INVALID_ARGUMENT,
                "When `num_opers` is set to -1, nodes referenced in `inputs` must have a single "
                "output. Node parts has 3 outputs. Encountered while creating function 'f'");
}

TEST_F(FunctionTest, ControlDependenciesAreKept) {
  TF_Operation* first = Node(body, "NoOp", "first").Add().oper;
  const TF_Output negated = Node(body, "Neg", "neg", {a}).After(first).After(b.oper).Add();
  Expect(Define({a, b}, {negated}), "a b | first() neg_0(a ^b ^first) | neg=neg_0:y:0", {1, 2},
         {-1});
  ExpectRefusal(Define({a, b}, {negated}, {{negated.oper}}), TF_INVALID_ARGUMENT,
                "The source of control edge [id=2 first:-1 -> neg:-1] is not in the body. "
                "Encountered while creating function 'f'");

  const Outputs inputs = {a, b};
  const char* name = "must_run";
  const Function function(
      TF_GraphToFunctionWithControlOutputs(body, "f", 0, -1, nullptr, 2, inputs.data(), 0, nullptr,
                                           nullptr, 1, &first, &name, nullptr, nullptr, status));
  ASSERT_OK(status);
  EXPECT_EQ(wire::Lookup(DefOf(function), 6, name), "first");
  EXPECT_EQ(wire::Get(wire::Get(DefOf(function), 1), 20), name);
}

TEST_F(FunctionTest, ConversionErrors) {
  const TF_Output sum = Sum(body, "sum", a, b), high = {b.oper, 2}, null = {nullptr, 0};
  const std::string input = "\n\tEncountered while processing input 1 into function 'f'",
                    output = "\n\tEncountered while processing output 0 from function 'f'",
                    lack =
                        "Node 'b' (type: 'Placeholder', num of outputs: 1) does not have output 2";
  ExpectRefusal(Define({a, a}, {sum}), TF_INVALID_ARGUMENT,
                "TF_Output a:0 appears more than once in the input list");
  ExpectRefusal(Define({a, b}, {a, b}, {}, {"x", "x"}), TF_INVALID_ARGUMENT,
                "Cannot have duplicate output names. Name 'x' appears more than once in "
                "'output_names' array.");
  ExpectRefusal(Define({a, high}, {sum}), TF_OUT_OF_RANGE, lack + input);
  ExpectRefusal(Define({a, b}, {high}), TF_OUT_OF_RANGE, lack + output);
  ExpectRefusal(Define({a, null}, {sum}), TF_INVALID_ARGUMENT, "Node is null" + input);
  ExpectRefusal(Define({a, b}, {null}), TF_INVALID_ARGUMENT, "Node is null" + output);
  ExpectRefusal(Define({a}, {sum}, {{sum.oper}}), TF_INVALID_ARGUMENT,
                "Input 1, 'b:0', of node 'sum' in function 'f' is not available. You might need to "
                "include it in inputs or include its source node in the body");
  ExpectRefusal(Define({a, b}, {sum}, Operations{}), TF_INVALID_ARGUMENT,
                "TF_Output sum:0 is neither in the function body nor among function inputs. "
                "Encountered while creating function 'f'");
}

TEST_F(FunctionTest, PlaceholdersBecomeAttributes) {
  Outputs outputs;
  for (const char* name : {"up", "down"}) {
    Node node(body, "Cumsum", name, {a, b});
    TF_SetAttrPlaceholder(node, "exclusive", "skips");
    outputs.push_back(node.Add());
  }
  const Function function = Define({a, b}, outputs);
  ASSERT_OK(status);
  const Strings attrs = wire::All(wire::Get(DefOf(function), 1), 4);
  EXPECT_EQ(attrs, Strings{wire::Bytes(1, "skips") + wire::Bytes(2, "bool")});

  TF_GraphCopyFunction(host, function, nullptr, status);
  const Outputs arguments = {Const(host, "x", MakeTensor<int32_t>({2}, {3, 4})),
                             Const(host, "axis", Scalar(0))};
  for (const bool skips : {false, true}) {
    Node call(host, "f", skips ? "skips" : "includes", arguments);
    TF_SetAttrBool(call, "skips", skips);
    EXPECT_EQ(Session(host).Fetch({call.Add()}), (skips ? Ints{0, 3} : Ints{3, 7}));
  }
}

TEST_F(FunctionTest, AnInputsAnnotationsGoToItsArgument) {
  const TF_Output noted =
      Node(body, "Placeholder", "noted").Type("dtype", TF_INT32).Text("_note", "hi").Add();
  const std::string attrs =
      wire::Get(wire::Get(DefOf(Define({noted}, {noted}, Operations{})), 7), 2);
  EXPECT_EQ(wire::Get(wire::Lookup(attrs, 1, "_note"), 2), "hi");
  EXPECT_NE(wire::Lookup(attrs, 1, "_output_shapes"), "");
}

TEST_F(FunctionTest, TheHashIsTensorFlows) {
  const auto hashed = [&](const Outputs& inputs, TF_Output output) {
    const Function function(TF_GraphToFunction(body, "base", 1, -1, nullptr, inputs.size(),
                                               inputs.data(), 1, &output, nullptr, nullptr, "text",
                                               status));
    return std::string(TF_FunctionName(function));
  };
  EXPECT_EQ(hashed({a, b}, a), "base_moLbVb1FBb0");
  const TF_Output sum = Sum(body, "sum", a, Const(body, "ten", Scalar(10)));
  Node node(body, "Cumsum", "last", {sum, b});
  TF_SetAttrPlaceholder(node.After(a.oper).Int("_note", 1), "exclusive", "skips");
  EXPECT_EQ(hashed({a, b}, node.Add()), "base_26oOY5gpA8c");
}

TEST_F(FunctionTest, ARoundTripKeepsEverything) {
  const TF_Output negated = Node(body, "Neg", "neg", {a}).Add();
  const Function original(TF_GraphToFunction(body, "negate", 0, 1, &negated.oper, 1, &a, 1,
                                             &negated, nullptr, nullptr, "Flips.", status));
  const std::string value = wire::Int(3, 5);
  TF_FunctionSetAttrValueProto(original, "_note", value.data(), value.size(), status);
  const std::string def = DefOf(original);
  const Function copy(TF_FunctionImportFunctionDef(def.data(), def.size(), status));
  ASSERT_OK(status);
  EXPECT_STREQ(TF_FunctionName(copy), "negate");
  EXPECT_EQ(wire::Get(wire::Get(DefOf(copy), 1), 6), "Flips.");
  EXPECT_EQ(Written([&](TF_Buffer* out, TF_Status* s) {
              TF_FunctionGetAttrValueProto(copy, "_note", out, s);
            }),
            value);
  EXPECT_EQ(Call(copy, {3}), Ints{-3});
  size_t length = 0;
  char* text = TF_FunctionDebugString(copy, &length);
  EXPECT_NE(std::string(text, length).find("negate"), std::string::npos);
  std::free(text);

  TF_FunctionGetAttrValueProto(copy, "missing", Buffer(), status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Function 'negate' has no attr named 'missing'");
}

TEST_F(FunctionTest, OnlyADefinitionCanBeImported) {
  for (const std::string& bytes : {std::string("\xff"), std::string(4, '\0')}) {
    ExpectRefusal(Function(TF_FunctionImportFunctionDef(bytes.data(), bytes.size(), status)),
                  TF_INVALID_ARGUMENT, "Invalid FunctionDef given to TF_FunctionImportFunctionDef");
  }
}

TEST_F(FunctionTest, IsStatefulIfANodeIs) {
  TF_GraphCopyFunction(host, Identity("pure"), nullptr, status);
  const TF_Output noise = Node(body, "RandomUniform", "noise", {a}).Type("dtype", TF_FLOAT).Add();
  TF_GraphCopyFunction(host, Define({a, b}, {noise}, {}, {}, "random"), nullptr, status);
  for (const auto& [name, is_stateful] : {std::pair{"pure", 0}, {"random", 1}}) {
    const auto def = Written(
        [&, name = name](TF_Buffer* out, TF_Status* s) { TF_GraphGetOpDef(host, name, out, s); });
    EXPECT_EQ(wire::Get(def, 1), name);
    EXPECT_EQ(wire::GetInt(def, 17), is_stateful);
  }
}

TEST_F(FunctionTest, GradientLinks) {
  const Function f = Identity("f"), g = Identity("g"), gradient = Identity("gradient");
  TF_GraphCopyFunction(host, g, nullptr, status);
  EXPECT_EQ(Links(), Strings{});
  for (TF_Function* function : {f.get(), f.get(), g.get()}) {
    TF_GraphCopyFunction(host, function, gradient, status);
    EXPECT_OK(status);
  }
  TF_GraphCopyFunction(host, f, nullptr, status);
  EXPECT_EQ(Links(), (Strings{"f>gradient", "g>gradient"}));
  EXPECT_EQ(TF_GraphNumFunctions(host), 3);

  TF_GraphCopyFunction(host, f, g, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "already has gradient function 'gradient'");
  TF_GraphCopyFunction(host, nullptr, g, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "cannot be null");
}

TEST_F(FunctionTest, AGraphListsAndRemovesItsFunctions) {
  TF_GraphCopyFunction(host, Identity("f"), nullptr, status);
  TF_GraphCopyFunction(host, Identity("g"), nullptr, status);
  TF_GraphCopyFunction(host, Define({a, b}, {b}), nullptr, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "a different function with the same name");
  TF_GraphCopyFunction(host, Identity("Neg"), nullptr, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "an op with the same name");
  EXPECT_EQ(TF_GraphNumFunctions(host), 2);
  EXPECT_EQ(TF_GraphGetFunctions(host, nullptr, 0, status), 0);

  TF_GraphRemoveFunction(host, "f", status);
  EXPECT_OK(status);
  TF_Function* functions[2];
  ASSERT_EQ(TF_GraphGetFunctions(host, functions, 2, status), 1);
  EXPECT_STREQ(TF_FunctionName(Function(functions[0])), "g");
  TF_GraphRemoveFunction(host, "f", status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Tried to remove non-existent function 'f'");
}

}  // namespace
}  // namespace graphs
