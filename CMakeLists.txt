cmake_minimum_required(VERSION 3.26)
project(usvs_ext LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
include_directories(csrc)
include(cmake/instruction_sets.cmake)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
python_add_library(_C MODULE WITH_SOABI csrc/bindings.cpp)
target_link_libraries(_C PRIVATE pybind11::headers)
install(TARGETS _C DESTINATION usvs_ext)

# Lowest first: of the copies of a shared inline function the linker keeps the first, which every
# processor can run.
foreach(name IN LISTS instruction_sets)
  add_cpu_kernels(${name})
  target_link_libraries(_C PRIVATE ${name})
endforeach()

include(cmake/cuda.cmake)
