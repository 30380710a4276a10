// A child process, which is killed with this object.
#ifndef FERROFLOW_CTESTS_SUPPORT_PROCESS_H_
#define FERROFLOW_CTESTS_SUPPORT_PROCESS_H_

#include <cstdint>
#include <string>

class Process {
 public:
  // Starts a command with one more argument, and waits for its first line. Its standard input stays
  // open for as long as this process lives.
  Process(const std::string& command, const std::string& argument);
  Process(const Process&) = delete;
  ~Process();

#ifndef _WIN32
  // Returns once none of its threads runs.
  void Stall() const;
  void Signal(int number) const;
#endif

 private:
  intptr_t process_ = 0;
  intptr_t input_ = -1;
};

#endif  // FERROFLOW_CTESTS_SUPPORT_PROCESS_H_
