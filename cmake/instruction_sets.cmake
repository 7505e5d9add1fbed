# The instruction sets of the target processor, lowest first, and a way to compile the CPU kernels
# for one of them.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 9)
  message(FATAL_ERROR "usvs-ext needs GCC 9 or later: set CXX=g++")
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(instruction_sets baseline avx2 avx512)
  set(avx2_flags -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt -mtune=skylake)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
else()
  set(instruction_sets neon)
endif()

find_package(OpenMP REQUIRED COMPONENTS CXX)
file(GLOB cpu_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/../csrc/*/*_cpu.cpp)

function(add_cpu_kernels name)
  add_library(${name} OBJECT ${cpu_sources})
  target_compile_definitions(${name} PRIVATE USVS_ISA=${name})
  target_compile_options(${name} PRIVATE -fno-math-errno -fno-trapping-math -ffp-contract=fast
                                         ${${name}_flags})
  target_link_libraries(${name} PUBLIC OpenMP::OpenMP_CXX)
endfunction()
