#pragma once

#include <initializer_list>
#include <string>

namespace treadle {

/// A library that is loaded at run time. It stays loaded, since drivers leave threads and exit handlers behind.
class SharedLibrary {
 public:
  /// The first of these files that loads. Throws DeviceError, with the loader's reason for the first.
  explicit SharedLibrary(std::initializer_list<const char*> files);

  /// Null if there is no such symbol.
  void* find(const char* symbol) const;

  /// Throws DeviceError if there is no such function.
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(require(symbol));
  }

 private:
  void* require(const char* symbol) const;

  std::string file_;
  void* handle_ = nullptr;
};

/// The absolute path of the running program. Empty if the system does not tell.
std::string program_file();

/// That of the shared library which holds this code. Empty if the program holds it, or loaded it by a relative path.
std::string own_library_file();

}  // namespace treadle
