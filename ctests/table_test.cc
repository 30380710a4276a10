// Lookup tables in sessions.
#include "support/graph.h"

namespace graphs {
namespace {

TEST(Tables, AnUninitialisedOneNamesItsInitialiser) {
  Graph graph;
  Status status;
  const auto keys = Const(graph, "keys", MakeTensor<int32_t>({1}, {3}));
  const auto none = Const(graph, "none", Scalar(-1));
  const auto table = [&](const char* name) {
    Node node(graph, "HashTableV2", name);
    return node.Type("key_dtype", TF_INT32).Type("value_dtype", TF_INT32).Add();
  };
  const auto other = table("other"), words = table("words");
  Node(graph, "InitializeTableV2", "fill_other", {other, keys, keys}).Add();
  const auto found = Node(graph, "LookupTableFindV2", "found", {words, keys, none}).Add();
  Session session(graph);
  session.Run({}, {found}, {}, status);
  EXPECT_STATUS(status, TF_FAILED_PRECONDITION, "Table not initialized");
  FERROFLOW_ONLY("says no more");
  EXPECT_STATUS(status, TF_FAILED_PRECONDITION, "no node that initializes the table");

  const auto fill = Node(graph, "LookupTableImportV2", "fill", {words, keys, keys}).Add();
  const auto all = Node(graph, "NoOp", "init_all_tables").After(fill.oper).Add();
  session.Run({}, {found}, {}, status);
  EXPECT_STATUS(status, TF_FAILED_PRECONDITION, "first: 'init_all_tables' or 'fill'.");
  session.Fetch({}, {}, {all.oper});
  EXPECT_EQ(session.Fetch({found}), Ints{3});
}

}  // namespace
}  // namespace graphs
