cmake_minimum_required(VERSION 3.22)
project(unmix_examples LANGUAGES CXX)

if(NOT TARGET unmix::unmix)
  find_package(unmix REQUIRED)
endif()

foreach(name detect recover unfold separate own_model)
  add_executable(${name}_example ${name}.cpp)
  target_link_libraries(${name}_example PRIVATE unmix::unmix)
endforeach()
