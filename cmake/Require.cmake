# find_package, with a message that says what to install.
macro(unmix_require package)
  cmake_parse_arguments(need "" "VERSION;APT;CONDA;BREW" "" ${ARGN})
  find_package(${package} CONFIG QUIET)
  if(NOT ${package}_FOUND OR ${package}_VERSION VERSION_LESS need_VERSION)
    message(FATAL_ERROR
      "unmix needs ${package} ${need_VERSION} or later. Install it with one of:\n"
      "  sudo apt-get install ${need_APT}\n"
      "  conda install -c conda-forge ${need_CONDA}\n"
      "  brew install ${need_BREW}\n")
  endif()
endmacro()
