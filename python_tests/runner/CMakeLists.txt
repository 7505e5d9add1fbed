# Programs that run the kernels for the tests: one for each instruction set, and one for the CUDA
# sources compiled as host C++ against shim/, which are also a Python module. None of this is shipped.
cmake_minimum_required(VERSION 3.26)
project(usvs_runners LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(root ${CMAKE_CURRENT_LIST_DIR}/../..)
include_directories(${root}/csrc)
include(${root}/cmake/instruction_sets.cmake)

file(GLOB cuda_sources CONFIGURE_DEPENDS ${root}/csrc/*/*_cuda.cu)
set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX)
set_source_files_properties(shim/fibers.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")

function(add_emulator target)
  target_sources(${target} PRIVATE shim/fibers.cpp ${cuda_sources})
  target_include_directories(${target} BEFORE PRIVATE shim)
  target_compile_options(${target} PRIVATE -fno-strict-aliasing)
endfunction()

if(CMAKE_CROSSCOMPILING)
  add_compile_options(-O2)
else()
  # This comes before the sanitizers, which a module can't bring into Python.
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  python_add_library(emulated MODULE module.cpp)
  target_link_libraries(emulated PRIVATE pybind11::headers)
  target_compile_options(emulated PRIVATE -O1 -fvisibility=hidden)
  add_emulator(emulated)

  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options(-O1 -g1 ${sanitizers})
  add_link_options(${sanitizers})
endif()

foreach(name IN LISTS instruction_sets)
  add_cpu_kernels(${name})
  add_executable(run_${name} main.cpp)
  target_compile_definitions(run_${name} PRIVATE BACKEND=${name} KERNELS=USVS_CPU_KERNELS)
  target_link_libraries(run_${name} PRIVATE ${name})
endforeach()

add_executable(run_cuda main.cpp)
add_emulator(run_cuda)
target_compile_definitions(run_cuda PRIVATE BACKEND=cuda KERNELS=USVS_CUDA_KERNELS)
