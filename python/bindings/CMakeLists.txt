find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB bindings CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NOMINSIZE NOSTRIP ${bindings})
target_link_libraries(_core PRIVATE unmix::unmix)

# The extension uses a current OpenBLAS of its own: old builds are slow or wrong on new CPUs, and a
# shared one could not be held to one thread. Its copy of lapack.cpp displaces the library's.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import scipy_openblas32 as b; print(b.get_lib_dir(), end='')"
  OUTPUT_VARIABLE openblas_folder COMMAND_ERROR_IS_FATAL ANY)
add_library(private_lapack OBJECT ${PROJECT_SOURCE_DIR}/src/core/lapack.cpp)
target_include_directories(private_lapack PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(private_lapack PRIVATE UNMIX_SCIPY_OPENBLAS)
target_link_libraries(_core PRIVATE
  private_lapack ${openblas_folder}/libscipy_openblas${CMAKE_SHARED_LIBRARY_SUFFIX})
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(_core PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
endif()
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/../scipy_openblas32/lib")

install(TARGETS _core LIBRARY DESTINATION unmix COMPONENT python EXCLUDE_FROM_ALL)
