// Priors and operators.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "convert.h"
#include "unmix/operator.h"
#include "unmix/prior.h"

namespace unmix::python {
namespace {

using Extents = std::vector<std::ptrdiff_t>;
using Interval = std::pair<double, double>;

MatrixFree::Function product_function(nb::handle function) {
  return [held = shared(function)](std::size_t count, std::span<const double> in,
                                   std::span<double> out) {
    with_gil([&] { fill(out, (*held)(count, copy_of(in))); });
  };
}

/// Our own function transforms the core's memory in place. A traceback would keep its view of
/// that memory, so an error goes on without one.
void transform_in_place(nb::handle function, Transform kind, bool inverse, nb::handle view) {
  try {
    function(kind, inverse, view);
  } catch (const nb::python_error& error) {
    PyException_SetTraceback(error.value().ptr(), Py_None);
    PyException_SetContext(error.value().ptr(), nullptr);
    PyErr_SetObject(error.type().ptr(), error.value().ptr());
    throw nb::python_error();
  }
}

TransformFunction transform_function(nb::handle function) {
  if (function.is_none()) return nullptr;
  return [held = shared(function)](Transform kind, bool inverse, void* data, ElementType type,
                                   const Shape& shape) {
    const auto as = [&]<class E>(E) { return view_of(static_cast<E*>(data), shape, {}); };
    with_gil([&] {
      transform_in_place(*held, kind, inverse,
                         is_complex(type) ? (is_single(type) ? as(std::complex<float>())
                                                             : as(std::complex<double>()))
                                          : (is_single(type) ? as(0.0F) : as(0.0)));
    });
  };
}

void bind_priors(nb::module_& module) {
  nb::class_<Mixture>(module, "Mixture")
      .def("__init__",
           [](Mixture* self, std::size_t components, nb::handle weights, nb::handle means,
              nb::handle variances, Interval bounds, bool learn) {
             new (self) Mixture{components,
                                vector_of<double>(weights),
                                vector_of<std::complex<double>>(means),
                                vector_of<double>(variances),
                                {bounds.first, bounds.second},
                                learn};
           })
      .def("parameters", [](const Mixture& self) {
        return nb::make_tuple(self.components, array_of(self.weights), array_of(self.means),
                              array_of(self.variances),
                              Interval(self.bounds.lower, self.bounds.upper));
      });
  nb::class_<Laplace>(module, "Laplace")
      .def("__init__", [](Laplace* self, double scale, Interval bounds) {
        new (self) Laplace{scale, {bounds.first, bounds.second}};
      });
  nb::class_<SoftThreshold>(module, "SoftThreshold").def(nb::init<double>());
  nb::class_<Denoiser>(module, "Denoiser").def("__init__", [](Denoiser* self, nb::handle function) {
    new (self)
        Denoiser{[held = shared(function)](auto noisy, auto noise, auto mean, auto variance) {
          bool has_variance = false;
          with_gil([&] {
            const nb::object answer = (*held)(copy_of(noisy), copy_of(noise));
            fill(mean, answer[0]);
            has_variance = !answer[1].is_none();
            if (has_variance) fill(variance, answer[1]);
          });
          return has_variance;
        }};
  });
  module.def(
      "fit_prior",
      [](nb::handle examples, std::optional<int> gaussians, nb::handle per_element, int threads,
         nb::handle progress) {
        PriorFitOptions options{gaussians};
        if (!per_element.is_none()) options.per_element = nb::cast<bool>(per_element);
        const Buffer values(examples);
        const ArrayView view = values.view();
        const GilRelease released;
        return fit_prior(view, options, interruptible(threads, progress));
      },
      nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg().none());
  nb::class_<Quantiser>(module, "Quantiser").def(nb::init<std::vector<double>>());
}

void bind_operator(nb::module_& module) {
  using namespace nb::literals;
  nb::enum_<Transform>(module, "Transform")
      .value("fourier", Transform::kFourier)
      .value("dct", Transform::kDct)
      .value("hadamard", Transform::kHadamard);
  nb::class_<Operator>(module, "Operator")
      .def_static("dense", [](nb::handle matrix) { return Operator(Buffer(matrix).view()); })
      .def_static(
          "sparse",
          [](std::size_t columns, nb::handle starts, nb::handle column_of, nb::handle values) {
            using Indices = Contiguous<const std::int64_t>;
            return Operator(SparseMatrix{columns, Indices(starts).span(), Indices(column_of).span(),
                                         Buffer(values).view()});
          })
      .def_static("matrix_free",
                  [](std::size_t rows, std::size_t columns, bool complex, nb::handle forward,
                     nb::handle adjoint) {
                    return Operator(MatrixFree{rows, columns, complex, product_function(forward),
                                               product_function(adjoint)});
                  })
      .def_static(
          "sampling",
          [](Transform kind, const Extents& shape, nb::handle mask, bool centred, nb::handle coils,
             nb::handle function) {
            return Operator(Sampling{kind, shape_of(shape),
                                     Contiguous<const std::uint8_t>(mask).span(), centred,
                                     Buffer(coils).view(), transform_function(function)});
          },
          "kind"_a, "shape"_a, "mask"_a, "centred"_a, "coils"_a.none(), "function"_a.none())
      .def("in_basis",
           [](const Operator& self, std::vector<double> filter, int levels, const Extents& shape,
              nb::handle function) {
             return self.in_basis(
                 {std::move(filter), levels, shape_of(shape), transform_function(function)});
           })
      .def("apply",
           [](const Operator& self, nb::handle vectors, bool adjoint) {
             const Buffer given(vectors);
             return array_of(
                 without_gil([&, view = given.view()] { return self.apply(view, adjoint); }));
           })
      .def("entries", [](const Operator& self) { return array_of(self.entries()); })
      .def_prop_ro("rows", &Operator::rows)
      .def_prop_ro("columns", &Operator::columns)
      .def_prop_ro("is_complex", &Operator::is_complex);
}

}  // namespace

void bind_model(nb::module_& module) {
  bind_priors(module);
  bind_operator(module);
}

}  // namespace unmix::python
