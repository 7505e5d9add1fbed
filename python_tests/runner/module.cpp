// The emulated CUDA kernels as a Python module with the names of _C, so that the Python that
// launches them runs as it does on a GPU.
#include "bindings.h"
#include "fibers.h"

namespace usvs {
USVS_BACKEND(cuda, USVS_CUDA_KERNELS)
}

PYBIND11_MODULE(emulated, module) {
  usvs::bind_types(module);
  usvs::cuda::bind(module);
  module.def("launches", [] { return shim::launches; });
}
