# Adds the CUDA kernels to _C if nvcc is found. USVS_CUDA=ON or OFF in the environment overrides
# that, and CMake's own CUDAARCHS overrides the choice of architectures.
if(NOT "$ENV{USVS_CUDA}" MATCHES "^(ON|OFF|)$")
  message(FATAL_ERROR "USVS_CUDA must be ON or OFF, not '$ENV{USVS_CUDA}'")
elseif("$ENV{USVS_CUDA}" STREQUAL "OFF")
  return()
endif()

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  if("$ENV{USVS_CUDA}" STREQUAL "ON")
    message(FATAL_ERROR "USVS_CUDA=ON, but no working nvcc was found: put it on PATH or in CUDACXX")
  endif()
  return()
endif()

enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  set(level WARNING)
  if("$ENV{USVS_CUDA}" STREQUAL "ON")
    set(level FATAL_ERROR)
  endif()
  message(${level} "The CUDA kernels need CUDA 12 or later, not ${CMAKE_CUDA_COMPILER_VERSION}")
  return()
endif()

if(DEFINED ENV{CUDAARCHS})
  set(architectures $ENV{CUDAARCHS})
elseif(CMAKE_CUDA_ARCHITECTURES_NATIVE MATCHES "^[0-9]")
  set(architectures ${CMAKE_CUDA_ARCHITECTURES_NATIVE})
else()
  # No GPU here. Code for x.0 also runs on x.y, but for Jetson Orin (87), and the PTX of the last
  # entry serves any newer GPU.
  set(architectures 75-real 80-real 87-real 90)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND architectures 120-real)
  endif()
endif()

file(GLOB cuda_sources CONFIGURE_DEPENDS csrc/*/*_cuda.cu)
target_sources(_C PRIVATE ${cuda_sources})
set_target_properties(_C PROPERTIES CUDA_ARCHITECTURES "${architectures}" CUDA_STANDARD 17
                                    CUDA_RUNTIME_LIBRARY Static CUDA_VISIBILITY_PRESET hidden)
list(TRANSFORM architectures REPLACE "^([0-9]+)-real$" "sm_\\1")
list(TRANSFORM architectures REPLACE "^([0-9]+)$" "sm_\\1+PTX")
list(JOIN architectures " " names)
set_property(SOURCE csrc/bindings.cpp PROPERTY COMPILE_DEFINITIONS
             USVS_CUDA_ARCHITECTURES="${names}")
