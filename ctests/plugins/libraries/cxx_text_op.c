// Looks like a library of TensorFlow Text: it names one of its ops, and imports TensorFlow's C++.
void* op_builder(const char* name) __asm__("_ZN10tensorflow12OpDefBuilderC1EPKc");

void* register_op(void) { return op_builder("CaseFoldUTF8"); }
