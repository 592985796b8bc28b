if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80)  # With PTX, which newer cards compile on first use
endif()
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(FATAL_ERROR "UNMIX_CUDA needs nvcc, from CUDA 12 or later, on the PATH")
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)

add_library(unmix_cuda OBJECT src/detect/device/cuda.cu)
set_target_properties(unmix_cuda PROPERTIES CUDA_STANDARD 20)
if(CMAKE_VERSION VERSION_LESS 3.25.2)  # It does not know that nvcc has C++20
  target_compile_options(unmix_cuda PRIVATE -std=c++20)
endif()
set_target_properties(unmix PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
target_include_directories(unmix_cuda PRIVATE include src)
# nvcc only warns of a host function called on the device, and then drops the call.
target_compile_options(unmix_cuda PRIVATE --expt-relaxed-constexpr --fmad=false --Werror=all-warnings)
target_sources(unmix PRIVATE $<TARGET_OBJECTS:unmix_cuda>)
set_source_files_properties(src/detect/device/streaming.cpp
  PROPERTIES COMPILE_DEFINITIONS UNMIX_HAS_CUDA)
target_link_libraries(unmix INTERFACE $<LINK_ONLY:CUDA::cudart_static>)
