// Imports tensorflow::OpRegistry::Global(), as every library that uses REGISTER_OP does.
void* op_registry(void) __asm__("_ZN10tensorflow10OpRegistry6GlobalEv");

void* find_registry(void) { return op_registry(); }
