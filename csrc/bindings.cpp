// The module usvs_ext._C. It has one submodule of kernels for each instruction set, and one for
// CUDA when that is built. usvs_ext/native.py chooses among them.
#include <omp.h>
#include <pthread.h>
#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "common/pages.h"
#include "kernels.h"

namespace py = pybind11;

// A Tensor comes as (address, dtype, shape, strides), padded with ones to four axes, or as None.
template <>
struct py::detail::type_caster<usvs::Tensor> {
  PYBIND11_TYPE_CASTER(usvs::Tensor, const_name("tuple | None"));

  bool load(handle source, bool) {
    value = {};
    if (source.is_none()) return true;
    const auto [address, dtype, shape, strides] =
        source.cast<std::tuple<uintptr_t, int, tuple, tuple>>();
    const auto at = [](const tuple& values, size_t i) {
      return i < values.size() ? values[i].cast<int64_t>() : 1;
    };
    value = {reinterpret_cast<char*>(address),
             usvs::DType(dtype),
             at(shape, 0),
             at(shape, 1),
             at(shape, 2),
             at(shape, 3),
             at(strides, 0),
             at(strides, 1),
             at(strides, 2),
             at(strides, 3)};
    return shape.size() <= 4;
  }
};

namespace usvs {

#define USVS_DEFINE(name) kernels.def(#name, &name, py::call_guard<py::gil_scoped_release>());
#define USVS_BACKEND(backend, LIST)                       \
  namespace backend {                                     \
  LIST(USVS_DECLARE)                                      \
  static void bind(py::module_& parent) {                 \
    py::module_ kernels = parent.def_submodule(#backend); \
    LIST(USVS_DEFINE)                                     \
  }                                                       \
  }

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

static RecolorSettings recolor_settings(int mode, int superpixels,
                                        const std::vector<int32_t>& strength,
                                        const std::vector<int>& protect) {
  RecolorSettings settings{RecolorMode(mode), superpixels, {}, {}};
  std::copy_n(strength.begin(), lesser<size_t>(strength.size(), kMostClasses), settings.strength);
  for (int k = 0; k < kMostClasses; ++k) {
    settings.is_protected[k] = std::count(protect.begin(), protect.end(), k) > 0;
  }
  return settings;
}

}  // namespace usvs

PYBIND11_MODULE(_C, module) {
  using namespace usvs;
  pthread_atfork(nullptr, nullptr, [] { forked = true; });

  py::class_<Context>(module, "Context")
      .def(py::init(&cpu_context))
      .def(py::init([](int device, uintptr_t stream, decltype(Context::allocate) allocate) {
        return Context{1, device, stream, std::move(allocate)};
      }))
      .def_readonly("threads", &Context::threads);
  py::class_<SlicSettings>(module, "SlicSettings")
      .def(py::init<int, int, int64_t, int, int, int>());
  py::class_<RecolorSettings>(module, "RecolorSettings").def(py::init(&recolor_settings));
  py::class_<NormSettings>(module, "NormSettings").def(py::init<float, float, float>());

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
