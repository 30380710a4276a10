// What the tests need of Linux and macOS.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "support/process.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS does not declare it.

Process::Process(const std::string& command, const std::string& argument) {
  std::string shell = "sh", flag = "-c", script = "exec " + command + " \"$0\"", last = argument;
  std::array<char*, 5> arguments = {shell.data(), flag.data(), script.data(), last.data(), nullptr};
  std::array<int, 2> input{}, output{};
  EXPECT_EQ(pipe(input.data()) | pipe(output.data()), 0);
  for (int end : {input[0], input[1], output[0], output[1]}) fcntl(end, F_SETFD, FD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
  pid_t child = 0;
  EXPECT_EQ(posix_spawnp(&child, "sh", &actions, nullptr, arguments.data(), environ), 0);
  posix_spawn_file_actions_destroy(&actions);
  close(input[0]);
  close(output[1]);
  process_ = child;
  input_ = input[1];
  char letter = 0;
  while (read(output[0], &letter, 1) == 1 && letter != '\n') continue;
  EXPECT_EQ(letter, '\n') << command << " has not started";
  close(output[0]);
}

Process::~Process() {
  Signal(SIGKILL);
  if (process_ > 0) waitpid(static_cast<pid_t>(process_), nullptr, 0);
  close(static_cast<int>(input_));
}

void Process::Stall() const {
  Signal(SIGSTOP);
  if (process_ > 0) waitpid(static_cast<pid_t>(process_), nullptr, WUNTRACED);
}

void Process::Signal(int number) const {
  if (process_ > 0) kill(static_cast<pid_t>(process_), number);
}
