# Links tensorflow.dll and tensorflow.lib, with a MinGW toolchain that uses the UCRT. Programs free
# the library's strings themselves, so the two must have the same C runtime.

if(NOT CARGO_TRIPLE MATCHES "-gnullvm$")
  message(FATAL_ERROR "Windows needs Rust's target x86_64-pc-windows-gnullvm, not ${CARGO_TRIPLE}.")
endif()

set(exports ${PROJECT_BINARY_DIR}/tensorflow.def)
list(JOIN EXPORTS "\n" names)
# The first export only keeps its file in the link; the whole archive would repeat some imports.
# Google's header gives DLPack's functions C++ linkage, and Visual C++ has its own names for those.
file(GENERATE OUTPUT ${exports} CONTENT "EXPORTS
ferroflow_at_load @1 NONAME PRIVATE
${names}
?TFE_HandleToDLPack@tensorflow@@YAPEAXPEAUTFE_TensorHandle@@PEAUTSL_Status@@@Z=TFE_HandleToDLPack
?TFE_HandleFromDLPack@tensorflow@@YAPEAUTFE_TensorHandle@@PEAXPEAUTSL_Status@@PEAUTFE_Context@@@Z\
=TFE_HandleFromDLPack
?TFE_CallDLManagedTensorDeleter@tensorflow@@YAXPEAX@Z=TFE_CallDLManagedTensorDeleter
")

target_sources(tensorflow PRIVATE ${exports})
set_target_properties(tensorflow PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
target_link_libraries(tensorflow PRIVATE ${ENGINE_ARCHIVE} unwind bcrypt dbghelp ntdll userenv
  ws2_32)
target_link_options(tensorflow PRIVATE LINKER:--gc-sections $<${is_optimised}:LINKER:--strip-all>)
