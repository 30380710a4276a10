// What the tests need of Windows.
#ifdef _WIN32

#include <gtest/gtest.h>
#include <windows.h>

#include "support/process.h"
#include "support/system.h"

void* FindInTensorFlow(const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(GetModuleHandleA("tensorflow.dll"), name));
}

Process::Process(const std::string& command, const std::string& argument) {
  SECURITY_ATTRIBUTES inherited = {sizeof inherited, nullptr, TRUE};
  STARTUPINFOA startup = {};
  startup.cb = sizeof startup;
  startup.dwFlags = STARTF_USESTDHANDLES;
  startup.hStdError = GetStdHandle(STD_ERROR_HANDLE);
  HANDLE input = nullptr, output = nullptr;
  EXPECT_TRUE(CreatePipe(&startup.hStdInput, &input, &inherited, 0) &&
              CreatePipe(&output, &startup.hStdOutput, &inherited, 0));
  for (HANDLE own : {input, output}) SetHandleInformation(own, HANDLE_FLAG_INHERIT, 0);

  std::string line = '"' + command + "\" \"" + argument + '"';
  PROCESS_INFORMATION child = {};
  EXPECT_TRUE(CreateProcessA(nullptr, line.data(), nullptr, nullptr, TRUE, 0, nullptr, nullptr,
                             &startup, &child));
  for (HANDLE done : {startup.hStdInput, startup.hStdOutput, child.hThread}) CloseHandle(done);
  process_ = reinterpret_cast<intptr_t>(child.hProcess);
  input_ = reinterpret_cast<intptr_t>(input);
  char letter = 0;
  DWORD count = 0;
  while (ReadFile(output, &letter, 1, &count, nullptr) && letter != '\n') continue;
  EXPECT_EQ(letter, '\n') << command << " has not started";
  CloseHandle(output);
}

Process::~Process() {
  const auto process = reinterpret_cast<HANDLE>(process_);
  if (TerminateProcess(process, 1)) WaitForSingleObject(process, INFINITE);
  CloseHandle(process);
  CloseHandle(reinterpret_cast<HANDLE>(input_));
}

#endif
