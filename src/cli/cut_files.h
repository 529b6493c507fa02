#pragma once

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <initializer_list>

#include "base/mapped_file.h"

namespace treadle::cli {

/// From now on, reading what has been cut off a mapped file ends the process with its name, and not with a bus error.
inline void report_cut_files() {
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int signal, siginfo_t* fault, void* /*context*/) {
    const MappedFile* file = MappedFile::holding(fault->si_addr);
    if (file == nullptr) {
      std::signal(signal, SIG_DFL);
      std::raise(signal);
      return;
    }
    // Several threads may be reading it.
    static std::atomic_flag is_reported;
    while (is_reported.test_and_set()) ::pause();
    for (const char* part : {"treadle: ", file->path().c_str(),
                             " was cut short, or its disk failed, while it was in use. Replace a file by renaming\n"}) {
      if (::write(STDERR_FILENO, part, std::strlen(part)) < 0) break;
    }
    ::_exit(1);
  };
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace treadle::cli
