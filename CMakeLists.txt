cmake_minimum_required(VERSION 3.26)
project(usvs_ext LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 9)
  message(FATAL_ERROR "usvs-ext needs GCC 9 or later: set CXX=g++")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
include_directories(csrc)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED)

python_add_library(_C MODULE WITH_SOABI csrc/bindings.cpp)
target_link_libraries(_C PRIVATE pybind11::headers OpenMP::OpenMP_CXX)
install(TARGETS _C DESTINATION usvs_ext)

# The CPU kernels are compiled once for each instruction set. They must be added lowest first:
# of the copies of a shared inline function, the linker keeps the first, which all can run.
file(GLOB cpu_sources CONFIGURE_DEPENDS csrc/*/*_cpu.cpp)
function(add_instruction_set name)
  add_library(${name} OBJECT ${cpu_sources})
  target_compile_definitions(${name} PRIVATE USVS_ISA=${name})
  target_compile_options(${name} PRIVATE -fno-math-errno -fno-trapping-math
                                         -ffp-contract=fast ${ARGN})
  target_link_libraries(${name} PRIVATE OpenMP::OpenMP_CXX)
  target_link_libraries(_C PRIVATE ${name})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(avx2_flags -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt -mtune=skylake)
  add_instruction_set(baseline)
  add_instruction_set(avx2 ${avx2_flags})
  add_instruction_set(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
else()
  add_instruction_set(neon)
endif()
