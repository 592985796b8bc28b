set(avx512 kAvx512 HWY_AVX3)
set(avx2 kAvx2 HWY_AVX2)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(baseline kBaseline HWY_SSSE3)
  set(instruction_sets ${UNMIX_ISAS} baseline)
else()
  set(baseline kBaseline HWY_BASELINE_NEON)
  set(instruction_sets baseline)
endif()

# Every source sees the same sets, since inline functions dispatch on them.
foreach(isa IN LISTS instruction_sets)
  string(TOUPPER ${isa} upper)
  add_compile_definitions(UNMIX_HAS_${upper})
endforeach()

# Compiles kernel sources once for each instruction set and adds the objects to a target.
# No -m flag is passed: Highway enables the instructions for the kernels' own functions alone.
function(unmix_add_kernels target)
  foreach(isa IN LISTS instruction_sets)
    list(GET ${isa} 0 enumerator)
    list(GET ${isa} 1 highway_target)
    set(objects ${target}_${isa})
    add_library(${objects} OBJECT ${ARGN})
    target_include_directories(${objects} PRIVATE
      ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
    target_include_directories(${objects} SYSTEM PRIVATE ${UNMIX_HEADER_LIBRARIES})
    target_link_libraries(${objects} PRIVATE hwy::hwy)
    target_compile_definitions(${objects} PRIVATE
      UNMIX_ISA=${enumerator} HWY_COMPILE_ONLY_STATIC HWY_BASELINE_TARGETS=${highway_target})
    target_compile_options(${objects} PRIVATE -ffp-contract=off -fno-math-errno -Wno-psabi)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
  endforeach()
endfunction()
