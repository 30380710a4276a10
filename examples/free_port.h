// For examples and tests that start a cluster on this machine.
#ifndef FERROFLOW_EXAMPLES_FREE_PORT_H_
#define FERROFLOW_EXAMPLES_FREE_PORT_H_

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef _WIN32
#define NOGDI
#include <winsock2.h>
#else
#include <arpa/inet.h>
#include <sys/socket.h>
#define closesocket close
#endif

// A port that nothing listens on. It is below those that the system gives to connections, so none
// takes it meanwhile.
static inline int free_port(void) {
  enum { kFirst = 10000, kCount = 22000 };
  // Each process, and each source file of one, goes through the ports from a place of its own.
  static unsigned next = 0;
#ifdef _WIN32
  WSADATA version;
  if (next == 0) WSAStartup(MAKEWORD(2, 2), &version);
#endif
  if (next == 0) next = (unsigned)getpid() * 211 + (unsigned)clock() * 97;
  for (int attempt = 0; attempt < kCount; attempt++) {
    const int port = kFirst + (int)(next++ % kCount);
    struct sockaddr_in address;
    memset(&address, 0, sizeof address);
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons((uint16_t)port);
    const int probe = (int)socket(AF_INET, SOCK_STREAM, 0);
    if (probe < 0) break;
    const int is_free = bind(probe, (struct sockaddr*)&address, sizeof address) == 0;
    closesocket(probe);
    if (is_free) return port;
  }
  exit(1);
}

#endif  // FERROFLOW_EXAMPLES_FREE_PORT_H_
