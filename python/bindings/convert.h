// Python objects as the core's views and execution settings.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "gil.h"
#include "unmix/array.h"
#include "unmix/execution.h"

namespace unmix::python {

namespace nb = nanobind;

/// Holds an array's memory through the buffer protocol, which takes any byte strides and costs a
/// tenth of a DLPack exchange. `None` is "not given", and a Python float is a scalar.
class Buffer {
 public:
  explicit Buffer(nb::handle object, int flags = PyBUF_RECORDS_RO) : object_(object) {
    if (object.is_none() || PyFloat_Check(object.ptr())) return;
    if (PyObject_GetBuffer(object.ptr(), &buffer_, flags) != 0) throw nb::python_error();
  }
  ~Buffer() { PyBuffer_Release(&buffer_); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  ArrayView view() const {
    if (object_.is_none()) return {};
    if (buffer_.obj == nullptr) return PyFloat_AsDouble(object_.ptr());
    Shape shape;
    Shape strides;
    for (int axis = 0; axis < buffer_.ndim; ++axis) {
      shape.push_back(buffer_.shape[axis]);
      strides.push_back(buffer_.strides[axis]);
    }
    return {buffer_.buf, element_type(), shape, strides};
  }

 protected:
  Py_buffer buffer_{};

 private:
  ElementType element_type() const {
    std::string_view format = buffer_.format;
    if (format.starts_with('=') || format.starts_with('<')) format.remove_prefix(1);
    if (format == "Zf") return ElementType::kComplex64;
    if (format == "Zd") return ElementType::kComplex128;
    if (format == "f") return ElementType::kFloat32;
    if (format == "d") return ElementType::kFloat64;
    throw nb::type_error("arrays must be float32, float64, complex64 or complex128");
  }

  nb::handle object_;
};

/// A contiguous array, to be filled unless `T` is const. `None` is empty.
template <class T>
class Contiguous : Buffer {
 public:
  explicit Contiguous(nb::handle object)
      : Buffer(object, std::is_const_v<T> ? PyBUF_CONTIG_RO : PyBUF_CONTIG) {}

  std::span<T> span() const {
    return {static_cast<T*>(buffer_.buf), static_cast<std::size_t>(buffer_.len) / sizeof(T)};
  }
};

/// The extents of `leading`, and then `last`.
template <class... Extents>
nb::tuple as_tuple(const Shape& leading, Extents... last) {
  auto tuple =
      nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(leading.rank() + sizeof...(last))));
  Py_ssize_t position = 0;
  const auto append = [&](auto extent) {
    PyTuple_SET_ITEM(tuple.ptr(), position++, nb::int_(extent).release().ptr());
  };
  for (const std::ptrdiff_t extent : leading) append(extent);
  (append(last), ...);
  return tuple;
}

/// For use with the GIL released. Each report also lets Ctrl-C through.
inline Execution interruptible(int threads, nb::handle progress) {
  return {.threads = threads, .progress = [progress](std::size_t done, std::size_t total) {
            if (done == total && progress.is_none()) return;
            with_gil([&] {
              if (PyErr_CheckSignals() != 0) throw nb::python_error();
              if (!progress.is_none()) progress(done, total);
            });
          }};
}

/// A NumPy view of memory that `owner` keeps alive.
template <class T>
nb::object view_of(T* data, const Shape& shape, nb::handle owner) {
  const std::vector<std::size_t> extents(shape.begin(), shape.end());
  return nb::ndarray<nb::numpy, T>(data, extents.size(), extents.data(), owner)
      .cast(nb::rv_policy::reference);
}

/// A NumPy array that takes over `values`.
template <class T>
nb::object array_of(std::vector<T> values) {
  auto* held = new std::vector<T>(std::move(values));
  const nb::capsule owner(
      held, [](void* vector) noexcept { delete static_cast<std::vector<T>*>(vector); });
  return view_of(held->data(), {held->size()}, owner);
}

/// The values of a contiguous array of `T`.
template <class T>
std::vector<T> vector_of(nb::handle array) {
  const Contiguous<const T> values(array);
  return {values.span().begin(), values.span().end()};
}

inline Shape shape_of(const std::vector<std::ptrdiff_t>& extents) {
  Shape shape;
  for (const std::ptrdiff_t extent : extents) shape.push_back(extent);
  return shape;
}

/// A Python object that C++ may copy and drop without the GIL.
inline std::shared_ptr<nb::object> shared(nb::handle object) {
  return {new nb::object(nb::borrow(object)), [](nb::object* held) {
            if (Py_IsInitialized() != 0) with_gil([&] { delete held; });
          }};
}

/// A callback's argument is an array of its own, since Python may keep it after the call, as a
/// traceback does.
inline nb::object copy_of(std::span<const double> values) {
  return array_of(std::vector(values.begin(), values.end()));
}

/// Takes a callback's result, a contiguous array of doubles.
inline void fill(std::span<double> out, nb::handle array) {
  const Contiguous<const double> values(array);
  if (values.span().size() != out.size())
    throw nb::value_error("a function that was passed in returned an array of the wrong size");
  std::ranges::copy(values.span(), out.begin());
}

void bind_files(nb::module_& module);
void bind_code(nb::module_& module);
void bind_detect(nb::module_& module);
void bind_separate(nb::module_& module);
void bind_simulate(nb::module_& module);
void bind_variational(nb::module_& module);
void bind_model(nb::module_& module);
void bind_unfolded(nb::module_& module);
void bind_recover(nb::module_& module);

}  // namespace unmix::python
