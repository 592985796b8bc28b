include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/unmix)

install(TARGETS unmix EXPORT unmix-targets)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT unmix-targets NAMESPACE unmix:: DESTINATION ${package_dir})
write_basic_package_version_file(unmix-config-version.cmake COMPATIBILITY SameMinorVersion)
configure_file(cmake/unmix-config.cmake.in unmix-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/unmix-config.cmake ${PROJECT_BINARY_DIR}/unmix-config-version.cmake
  DESTINATION ${package_dir})
