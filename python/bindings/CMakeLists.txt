find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE module.cpp detect.cpp)
target_link_libraries(_core PRIVATE unmix::unmix)
install(TARGETS _core LIBRARY DESTINATION unmix COMPONENT python EXCLUDE_FROM_ALL)
