#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "convert.h"

// NOLINTNEXTLINE(clang-diagnostic-reserved-identifier): Python fixes the names that this makes
NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  nanobind::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::bad_alloc&) {
      PyErr_SetString(PyExc_MemoryError,
                      "there is not enough memory for this call; pass less data at a time");
    }
  });
  module.def("instruction_sets", &unmix::instruction_sets,
             "The instruction sets that this machine runs, best first.");
  module.def("instruction_set", &unmix::instruction_set,
             "The instruction set in use: the best, unless UNMIX_ISA names another.");
  module.def("set_instruction_set", &unmix::set_instruction_set,
             "Switch the whole process to another instruction set, for tests and benchmarks.");
  unmix::python::wait_for_calls_at_exit();
  nanobind::set_leak_warnings(false);  // What a daemon thread holds at the exit is no leak
  unmix::python::bind_files(module);
  unmix::python::bind_detect(module);
  unmix::python::bind_code(module);
  unmix::python::bind_model(module);
  unmix::python::bind_recover(module);
  unmix::python::bind_unfolded(module);
  unmix::python::bind_separate(module);
  unmix::python::bind_simulate(module);
  unmix::python::bind_variational(module);
}
