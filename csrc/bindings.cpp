// The module usvs_ext._C. It has one submodule of kernels for each instruction set, and one for
// CUDA when that is built. usvs_ext/native/ chooses among them.
#include "bindings.h"

#include <omp.h>
#include <pthread.h>

#include "common/pages.h"

namespace usvs {

#ifdef __x86_64__
USVS_BACKEND(baseline, USVS_CPU_KERNELS)
USVS_BACKEND(avx2, USVS_CPU_KERNELS)
USVS_BACKEND(avx512, USVS_CPU_KERNELS)
#else
USVS_BACKEND(neon, USVS_CPU_KERNELS)
#endif
#ifdef USVS_CUDA_ARCHITECTURES
USVS_BACKEND(cuda, USVS_CUDA_KERNELS)
#endif

// Binds the instruction sets that this processor can run, and gives their names, lowest first.
static std::vector<std::string> bind_cpu(py::module_& module) {
#ifdef __x86_64__
  baseline::bind(module);
  if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2"))) {
    return {"baseline"};
  }
  avx2::bind(module);
  if (!(__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))) {
    return {"baseline", "avx2"};
  }
  avx512::bind(module);
  return {"baseline", "avx2", "avx512"};
#else
  neon::bind(module);
  return {"neon"};
#endif
}

// OpenMP's threads don't survive a fork, and a child that waited for them would hang.
static bool forked = false;

static Context cpu_context(int threads) {
  Context context;
  context.threads = forked ? 1 : threads > 0 ? threads : omp_get_max_threads();
  return context;
}

}  // namespace usvs

PYBIND11_MODULE(_C, module) {
  using namespace usvs;
  pthread_atfork(nullptr, nullptr, [] { forked = true; });

  bind_types(module).def(py::init(&cpu_context)).def_readonly("threads", &Context::threads);
  module.def("prefer_huge_pages", &prefer_huge_pages);
  module.attr("large_bytes") = kLargeBytes;
  module.attr("rebuild_advice") = kRebuildAdvice;
  module.attr("instruction_sets") = bind_cpu(module);
#ifdef USVS_CUDA_ARCHITECTURES
  cuda::bind(module);
  module.attr("cuda_architectures") = USVS_CUDA_ARCHITECTURES;
#else
  module.attr("cuda_architectures") = "";
#endif
}
