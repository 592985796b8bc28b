cmake_minimum_required(VERSION 3.22)
project(unmix_c_example LANGUAGES C CXX)  # CXX links the library's runtime

if(NOT TARGET unmix::unmix)
  find_package(unmix REQUIRED)
endif()

add_executable(receiver_example receiver.c)
target_link_libraries(receiver_example PRIVATE unmix::unmix)
