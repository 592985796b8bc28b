find_library(ITPP_LIBRARY itpp)
if(NOT ITPP_LIBRARY)
  message(FATAL_ERROR "The benchmarks need IT++: sudo apt-get install libitpp-dev")
endif()

add_executable(unmix_bench main.cpp detection.cpp jobs.cpp separation.cpp)
target_include_directories(unmix_bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(unmix_bench PRIVATE unmix::unmix ${ITPP_LIBRARY})
unmix_add_kernels(unmix_bench peak.cpp)

add_executable(unmix_slot_bench slot.c)
target_link_libraries(unmix_slot_bench PRIVATE unmix::unmix)
