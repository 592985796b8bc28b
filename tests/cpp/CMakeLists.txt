unmix_require(GTest VERSION 1.10 APT libgtest-dev CONDA gtest BREW googletest)

set(UNMIX_TEST_SOURCES "*.cpp" CACHE STRING "Which of the tests to build")
file(GLOB tests CONFIGURE_DEPENDS ${UNMIX_TEST_SOURCES})
add_executable(unmix_tests ${tests})
target_link_libraries(unmix_tests PRIVATE unmix::unmix GTest::gtest_main)
target_include_directories(unmix_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(unmix_tests SYSTEM PRIVATE ${UNMIX_HEADER_LIBRARIES})
add_test(NAME unmix_tests COMMAND unmix_tests)
