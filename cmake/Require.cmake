# Stops with a message that says what to install, unless the variable `found` is true.
function(unmix_require_found found what apt conda brew)
  if(NOT ${found})
    message(FATAL_ERROR
      "unmix needs ${what}. Install it with one of:\n"
      "  sudo apt-get install ${apt}\n"
      "  conda install -c conda-forge ${conda}\n"
      "  brew install ${brew}\n")
  endif()
endfunction()

macro(unmix_require package)
  cmake_parse_arguments(need "" "VERSION;APT;CONDA;BREW" "" ${ARGN})
  find_package(${package} CONFIG QUIET)
  if(${package}_VERSION VERSION_LESS need_VERSION)
    set(${package}_FOUND FALSE)
  endif()
  unmix_require_found(${package}_FOUND "${package} ${need_VERSION} or later"
    ${need_APT} ${need_CONDA} ${need_BREW})
endmacro()
