# Inside another project, undoes those of its settings that would break this one. Nothing here reaches the parent.

# With no build type the compiler would not optimise, and a model would run many times slower.
add_compile_options("$<$<CONFIG:>:-O2;-DNDEBUG>")
# Masks are infinite, and each sum has one order.
add_compile_options(-fno-fast-math)

# The linker decides what the shared libraries export, and only from symbols that the compiler left visible.
add_compile_options(-fvisibility=default)
# Merged files would clash over their local names, and could carry wide instructions into baseline code.
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

if(NOT TREADLE_COMMAND)
  set(only_if_used EXCLUDE_FROM_ALL)
endif()
