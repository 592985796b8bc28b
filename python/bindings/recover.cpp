#include "unmix/recover.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "convert.h"
#include "prior.h"

namespace unmix::python {
namespace {

/// A flat view of the field that `name` names.
template <class T>
nb::object field(nb::pointer_and_handle<Recovery<T>> self, std::string_view name) {
  const auto view = [&]<class E>(std::vector<E>& values) {
    using Plain = std::conditional_t<std::is_enum_v<E>, std::uint8_t, E>;
    return view_of(reinterpret_cast<Plain*>(values.data()), {values.size()}, self.h);
  };
  Recovery<T>& result = *self.p;
  if (name == "x") return view(result.x);
  if (name == "var") return view(result.var);
  if (name == "active") return view(result.active);
  if (name == "prior_is_scaled") return view(result.prior_is_scaled);
  if (name == "status") return view(result.status);
  if (name == "iterations") return view(result.iterations);
  if (name == "solver") return view(result.solver);
  if (name == "noise") return view(result.noise);
  if (name == "lam") return view(result.lam);
  if (name == "objective") return view(result.objective);
  if (name == "gap") return view(result.gap);
  return array_of(result.column_scale);
}

template <class T>
void bind_result(nb::module_& module, const char* name) {
  using namespace nb::literals;
  nb::class_<Recovery<T>>(module, name)
      .def(nb::init<>())
      .def(
          "fill",
          [](Recovery<T>& self, nb::handle y, nb::handle noise, nb::handle x0, const Operator& a,
             const RecoverOptions& options, int threads, nb::handle progress) {
            const Buffer inputs[] = {Buffer(y), Buffer(noise), Buffer(x0)};
            const RecoverProblem problem{inputs[0].view(), inputs[1].view(), inputs[2].view()};
            const GilRelease released;
            return recover(problem, a, options, self, interruptible(threads, progress));
          },
          "y"_a, "noise"_a.none(), "x0"_a.none(), "a"_a, "options"_a, "threads"_a,
          "progress"_a.none())
      .def("field", &field<T>)
      .def("priors", [](const Recovery<T>& self) { return self.prior; })
      .def("attempts", [](const Recovery<T>& self) {
        nb::list signals;
        for (const std::vector<RecoveryAttempt>& attempts : self.attempts) {
          nb::list own;
          for (const auto& [solver, prior, status, iterations, score] : attempts)
            own.append(nb::make_tuple(solver, prior, static_cast<int>(status), iterations, score));
          signals.append(own);
        }
        return signals;
      });
}

}  // namespace

void bind_recover(nb::module_& module) {
  using namespace nb::literals;
  nb::enum_<RecoverMethod>(module, "RecoverMethod")
      .value("auto", RecoverMethod::kAuto)
      .value("vamp", RecoverMethod::kVamp)
      .value("ep", RecoverMethod::kEp)
      .value("amp", RecoverMethod::kAmp)
      .value("ista", RecoverMethod::kIsta)
      .value("fista", RecoverMethod::kFista)
      .value("twist", RecoverMethod::kTwist)
      .value("sbl", RecoverMethod::kSbl);
  nb::enum_<Solver>(module, "Solver")
      .value("vamp", Solver::kVamp)
      .value("vamp_cg", Solver::kVampCg)
      .value("ep", Solver::kEp)
      .value("amp", Solver::kAmp)
      .value("ista", Solver::kIsta)
      .value("fista", Solver::kFista)
      .value("twist", Solver::kTwist)
      .value("sbl", Solver::kSbl);
  nb::enum_<PriorForm>(module, "PriorForm")
      .value("given", PriorForm::kGiven)
      .value("sparse", PriorForm::kSparse)
      .value("levels", PriorForm::kLevels)
      .value("offset", PriorForm::kOffset)
      .value("none", PriorForm::kNone);
  nb::class_<RecoverOptions>(module, "RecoverOptions")
      .def(
          "__init__",
          [](RecoverOptions* self, RecoverMethod method, nb::handle prior,
             std::optional<Quantiser> quantiser, bool pooled, std::optional<double> lam,
             bool textbook, std::optional<double> damping, std::optional<int> max_iter,
             std::optional<double> tol, bool joint, std::pair<double, double> bounds) {
            new (self) RecoverOptions{method,
                                      prior_of(prior),
                                      std::move(quantiser),
                                      pooled,
                                      lam,
                                      textbook,
                                      damping,
                                      max_iter,
                                      tol,
                                      joint,
                                      {bounds.first, bounds.second}};
          },
          "method"_a, "prior"_a.none(), "quantiser"_a.none(), "pooled"_a, "lam"_a.none(),
          "textbook"_a, "damping"_a.none(), "max_iter"_a.none(), "tol"_a.none(), "joint"_a,
          "bounds"_a);
  bind_result<float>(module, "Recovery32");
  bind_result<double>(module, "Recovery64");

  module.def(
      "state_evolution",
      [](double rate, nb::handle prior, double snr_db, bool complex,
         std::optional<Quantiser> quantiser, std::vector<double> singular_values,
         RecoverMethod method, int iterations) {
        const Ensemble ensemble{rate,    prior_of(prior).value(), snr_db,
                                complex, std::move(quantiser),    std::move(singular_values)};
        const GilRelease released;
        return state_evolution(ensemble, method, iterations);
      },
      "rate"_a, "prior"_a, "snr_db"_a, "complex"_a, "quantiser"_a.none(), "singular_values"_a,
      "method"_a, "iterations"_a);
}

}  // namespace unmix::python
