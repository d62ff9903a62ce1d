# The headers, the CMake package, pkg-config files and an archive. No installed file names the prefix, so it can move.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/lathe)
set(model_dir ${CMAKE_INSTALL_DATADIR}/lathe)
set(bundled_dir ${CMAKE_INSTALL_INCLUDEDIR}/lathe/third_party)

install(DIRECTORY include/lathe DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY model DESTINATION ${model_dir})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(TARGETS lathe EXPORT latheTargets)
install(EXPORT latheTargets NAMESPACE lathe:: DESTINATION ${package_dir})

# A dependency that had to be fetched is not on this system, so it goes along.
foreach(dependency xsimd fp16)
  get_target_property(fetched lathe_${dependency} LATHE_FETCHED_HEADERS)
  if(fetched)
    install(DIRECTORY ${fetched}/ DESTINATION ${bundled_dir})
    install(FILES ${fetched}/../LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME LICENSE.${dependency})
  endif()
endforeach()

configure_package_config_file(cmake/latheConfig.cmake.in latheConfig.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS bundled_dir model_dir NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(latheConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/latheConfig.cmake ${PROJECT_BINARY_DIR}/latheConfigVersion.cmake
  cmake/LatheIsolate.cmake cmake/LatheModel.cmake cmake/LatheRename.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(modules lathe)
if(TARGET lathe::opencl)
  list(APPEND modules lathe-opencl)
endif()
foreach(module IN LISTS modules)
  configure_file(cmake/${module}.pc.in ${module}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${module}.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME lathe-${PROJECT_VERSION})
  set(CPACK_SOURCE_IGNORE_FILES /build/ /\\\\.git/)
  include(CPack)
endif()
