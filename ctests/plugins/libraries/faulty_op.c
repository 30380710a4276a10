// A library whose op refers to an attribute that it does not have.
#include "tensorflow/c/ops.h"

__attribute__((constructor)) static void register_faulty(void) {
  TF_Status* status = TF_NewStatus();
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("Faulty");
  TF_OpDefinitionBuilderAddInput(op, "x: Missing");
  TF_RegisterOpDefinition(op, status);
  TF_DeleteStatus(status);
}
