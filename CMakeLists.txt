cmake_minimum_required(VERSION 3.22)
project(unmix VERSION 0.1.0 LANGUAGES CXX)

option(UNMIX_TESTS "Build the C++ tests" OFF)
option(UNMIX_BENCH "Build the native benchmarks" OFF)
option(UNMIX_PYTHON "Build the Python extension" OFF)
set(UNMIX_ISAS "avx512;avx2" CACHE STRING "x86 instruction sets to compile beside the baseline")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra)

include(GNUInstallDirs)
include(cmake/Require.cmake)
include(cmake/Kernels.cmake)
unmix_require(hwy VERSION 1.0 APT libhwy-dev CONDA libhwy BREW highway)
unmix_require(TBB VERSION 2021 APT libtbb-dev CONDA tbb-devel BREW tbb)

add_library(unmix STATIC
  src/core/array.cpp
  src/core/broadcast.cpp
  src/core/isa.cpp
  src/core/parallel.cpp
  src/core/scratch.cpp
  src/model/alphabet.cpp
  src/model/constellation.cpp
  src/detect/batch.cpp
  src/detect/detector.cpp
  src/detect/plan.cpp
  src/detect/validate.cpp)
add_library(unmix::unmix ALIAS unmix)
target_compile_features(unmix PUBLIC cxx_std_20)
target_include_directories(unmix
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE src)
target_link_libraries(unmix PRIVATE hwy::hwy TBB::tbb)
unmix_add_kernels(unmix src/detect/kernel.cpp)

include(cmake/Install.cmake)
if(UNMIX_PYTHON)
  add_subdirectory(python/bindings)
endif()
if(UNMIX_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(examples/cpp)
endif()
if(UNMIX_BENCH)
  add_subdirectory(bench/native)
endif()
