// How Python's values become the kernels' arguments. The emulator's module shares this with _C.
#pragma once

#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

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

inline RecolorSettings recolor_settings(int mode, int superpixels, int step,
                                        const std::vector<float>& bias,
                                        const std::vector<int32_t>& strength,
                                        const std::vector<int>& protect) {
  RecolorSettings settings{RecolorMode(mode), superpixels, step, {}, {}, {}};
  std::copy_n(bias.begin(), lesser<size_t>(bias.size(), kMostClasses), settings.bias);
  std::copy_n(strength.begin(), lesser<size_t>(strength.size(), kMostClasses), settings.strength);
  for (int k = 0; k < kMostClasses; ++k) {
    settings.is_protected[k] = std::count(protect.begin(), protect.end(), k) > 0;
  }
  return settings;
}

// Binds the settings, and a Context that can be made for CUDA.
inline py::class_<Context> bind_types(py::module_& module) {
  const py::module_local local;
  py::class_<SlicSettings>(module, "SlicSettings", local)
      .def(py::init<int, int, int64_t, int, int, int>());
  py::class_<RecolorSettings>(module, "RecolorSettings", local).def(py::init(&recolor_settings));
  py::class_<NormSettings>(module, "NormSettings", local).def(py::init<float, float, float>());
  py::class_<LayerSettings>(module, "LayerSettings", local)
      .def(py::init<int, int, float, float, int, int>());
  return py::class_<Context>(module, "Context", local)
      .def(py::init([](int device, uintptr_t stream, decltype(Context::allocate) allocate) {
        return Context{1, device, stream, std::move(allocate)};
      }));
}

}  // namespace usvs
