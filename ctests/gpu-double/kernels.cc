// NVRTC and the driver's modules. The host's C++ compiler makes each kernel a shared library, which
// is kept beside the double. An image names it, and the versions that it was made for.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "double.h"

namespace gpu_double {

struct Program {
  std::string source, log, machine_code, ptx;
};

struct Module {
  const size_t* sizes;
  void (*run_thread)(const char*);
};

namespace {

// Of nvrtcResult.
constexpr int kInvalidOption = 5, kCompilationFailed = 6;
constexpr char kMachineCode[] = "\177ELF", kPtx[] = "PTX";

void (*compile_hook)();

bool Succeeds(std::vector<std::string> command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  pid_t child;
  int outcome = -1;
  if (posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ) == 0)
    waitpid(child, &outcome, 0);
  return outcome == 0;
}

std::string OwnPath() {
  Dl_info own;
  dladdr(kPtx, &own);
  return own.dli_fname;
}

std::string LibraryPath(size_t id) {
  return OwnPath().substr(0, OwnPath().rfind('/')) + "/kernels/" + std::to_string(id) + ".so";
}

bool Build(const std::string& source, const std::string& path) {
  if (access(path.c_str(), R_OK) == 0) return true;
  const std::string stem = path + "." + std::to_string(getpid()), text = stem + ".cc";
  std::ofstream(text) << source << "\nEXPORT(run)\n";
  const std::string header = SOURCE_DIR "/kernel.h";
  // The checks of alignment and bounds need no library.
  const bool is_built = Succeeds({"c++",
                                  "-std=c++17",
                                  "-O1",
                                  "-w",
                                  "-fno-strict-aliasing",
                                  "-fwrapv",
                                  "-fsanitize=alignment,bounds",
                                  "-fsanitize-undefined-trap-on-error",
                                  "-fno-exceptions",
                                  "-fvisibility-inlines-hidden",
                                  "-fPIC",
                                  "-shared",
                                  "-nostdlib",
                                  "-include",
                                  header,
                                  text,
                                  OwnPath(),
                                  "-lgcc",
                                  "-o",
                                  stem});
  remove(text.c_str());
  return is_built && rename(stem.c_str(), path.c_str()) == 0;
}

int GiveSize(const std::string& text, size_t* out) { return *out = text.size() + 1, 0; }
int GiveText(const std::string& text, char* out) {
  return memcpy(out, text.c_str(), text.size() + 1), 0;
}

}  // namespace

extern "C" {

int nvrtcCreateProgram(Program** out, const char* source, const char*, int, const char* const*,
                       const char* const*) {
  ENTER();
  *out = new Program{source, "", "", ""};
  return 0;
}

int nvrtcDestroyProgram(Program** program) {
  delete *program;
  *program = nullptr;
  return 0;
}

void DoubleOnCompile(void (*hook)()) { compile_hook = hook; }

// nvrtcCompileProgram, for a version of CUDA that knows these architectures, which end with 0.
int DoubleCompile(Program* program, int count, const char* const* options, int cuda,
                  const int* known) {
  if (compile_hook) std::exchange(compile_hook, nullptr)();
  const Call call("nvrtcCompileProgram", false);
  if (call.code) return call.code;
  int real = 0, virtual_only = 0;
  for (int i = 0; i < count; i++) {
    const bool is_option = sscanf(options[i], "--gpu-architecture=sm_%d", &real) ||
                           sscanf(options[i], "--gpu-architecture=compute_%d", &virtual_only) ||
                           !strcmp(options[i], "--ftz=true") ||
                           !strcmp(options[i], "--fmad=true") ||
                           !strcmp(options[i], "--fmad=false");
    if (!is_option) return kInvalidOption;
  }
  while (*known && *known != real + virtual_only) known++;
  if (!*known) return kInvalidOption;
  const size_t id = std::hash<std::string>()(program->source);
  if (!Build(program->source, LibraryPath(id))) {
    program->log = "the host's compiler refused the kernel";
    return kCompilationFailed;
  }
  std::ostringstream rest;
  rest << ' ' << cuda << ' ' << *known << ' ' << id;
  program->ptx = kPtx + rest.str();
  if (real) program->machine_code = kMachineCode + rest.str();
  return 0;
}

int nvrtcGetProgramLogSize(Program* program, size_t* out) { return GiveSize(program->log, out); }
int nvrtcGetProgramLog(Program* program, char* out) { return GiveText(program->log, out); }
int nvrtcGetCUBINSize(Program* program, size_t* out) {
  return GiveSize(program->machine_code, out);
}
int nvrtcGetCUBIN(Program* program, char* out) { return GiveText(program->machine_code, out); }
int nvrtcGetPTXSize(Program* program, size_t* out) { return GiveSize(program->ptx, out); }
int nvrtcGetPTX(Program* program, char* out) { return GiveText(program->ptx, out); }

int cuModuleLoadData(Module** out, const char* image) {
  ENTER_CONTEXT();
  std::string kind;
  int cuda, architecture;
  size_t id;
  if (!(std::istringstream(image) >> kind >> cuda >> architecture >> id)) return kInvalidImage;
  const int capability = Capability(CurrentCard());
  const bool suits = kind == kPtx ? architecture <= capability : architecture == capability;
  if (!suits || cuda > DriverVersion() / 1000) return kNoBinaryForGpu;
  void* library = dlopen(LibraryPath(id).c_str(), RTLD_NOW);
  if (!library) return kInvalidImage;
  *out = new Module{reinterpret_cast<const size_t* (*)()>(dlsym(library, "ParameterSizes"))(),
                    reinterpret_cast<void (*)(const char*)>(dlsym(library, "RunThread"))};
  return 0;
}

int cuModuleGetFunction(Module** out, Module* module, const char* name) {
  ENTER_CONTEXT();
  *out = module;
  return strcmp(name, "run") == 0 ? 0 : kNotFound;
}

int cuLaunchKernel(const Module* kernel, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                   unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                   Stream* stream, const char* const* arguments, void** extra) {
  ENTER_CONTEXT();
  if (blocks == 0 || blocks > INT32_MAX) return kInvalidValue;
  Expect(blocks_y * blocks_z * threads_y * threads_z == 1 && !shared_bytes && !extra,
         "launches have one dimension and static shared memory");
  std::string packed;
  for (int i = 0; kernel->sizes[i]; i++) packed.append(arguments[i], kernel->sizes[i]);
  return Enqueue(stream,
                 [=] { RunGrid(blocks, threads, [&] { kernel->run_thread(packed.data()); }); });
}
}

}  // namespace gpu_double
