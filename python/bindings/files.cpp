// The atomic writer, and errors of the file system.
#include <nanobind/stl/filesystem.h>

#include "convert.h"
#include "unmix/draft.h"

namespace unmix::python {
namespace {

void translate_file_errors(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::filesystem::filesystem_error& error) {
    errno = error.code().value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path1().c_str());
  }
}

}  // namespace

void bind_files(nb::module_& module) {
  nb::register_exception_translator(translate_file_errors);
  nb::class_<Draft>(module, "Draft")
      .def(nb::init<const std::filesystem::path&>(), nb::call_guard<GilRelease>())
      .def_prop_ro("path", &Draft::path)
      .def("commit", &Draft::commit, nb::call_guard<GilRelease>())
      .def("close", &Draft::close);
}

}  // namespace unmix::python
