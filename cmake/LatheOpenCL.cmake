# lathe::opencl: the library's headers, OpenCL's, and each file of kernels_cl/ as a generated header.

lathe_find_headers(cl HEADER CL/cl.h GITHUB KhronosGroup/OpenCL-Headers VERSION v2023.02.06 FOLDER .)
lathe_find_headers(clhpp HEADER CL/opencl.hpp GITHUB KhronosGroup/OpenCL-CLHPP VERSION v2023.02.06 FOLDER include)

set(lathe_embedded_dir ${PROJECT_BINARY_DIR}/generated/include)
file(GLOB lathe_kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels_cl/*/*.cl)
file(GLOB lathe_kernel_includes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels_cl/*/*.h)

set(lathe_embedded_headers)
foreach(source IN LISTS lathe_kernel_sources)
  get_filename_component(name ${source} NAME_WE)
  set(header ${lathe_embedded_dir}/lathe/opencl/sources/${name}.hpp)
  set(embed ${CMAKE_COMMAND} -DSOURCE=${source} -DHEADER=${header} -P ${CMAKE_CURRENT_LIST_DIR}/LatheEmbed.cmake)
  # Made now as well, so that installing and linting need no build.
  if(NOT EXISTS ${header})
    execute_process(COMMAND ${embed} COMMAND_ERROR_IS_FATAL ANY)
  endif()
  add_custom_command(OUTPUT ${header} COMMAND ${embed} COMMENT "Embedding ${name}.cl" VERBATIM
    DEPENDS ${source} ${lathe_kernel_includes} ${CMAKE_CURRENT_LIST_DIR}/LatheEmbed.cmake)
  list(APPEND lathe_embedded_headers ${header})
endforeach()
add_custom_target(lathe_opencl_sources ALL DEPENDS ${lathe_embedded_headers})

add_library(lathe_opencl INTERFACE)
add_library(lathe::opencl ALIAS lathe_opencl)
add_dependencies(lathe_opencl lathe_opencl_sources)
set_target_properties(lathe_opencl PROPERTIES EXPORT_NAME opencl)
target_include_directories(lathe_opencl INTERFACE $<BUILD_INTERFACE:${lathe_embedded_dir}>)
target_link_libraries(lathe_opencl INTERFACE lathe::lathe ${CMAKE_DL_LIBS}
  $<BUILD_INTERFACE:lathe_cl> $<BUILD_INTERFACE:lathe_clhpp>)

if(LATHE_INSTALL)
  install(FILES ${lathe_embedded_headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lathe/opencl/sources)
  install(TARGETS lathe_opencl EXPORT latheOpenCLTargets)
  install(EXPORT latheOpenCLTargets NAMESPACE lathe:: DESTINATION ${CMAKE_INSTALL_DATADIR}/cmake/lathe)

  foreach(dependency cl clhpp)
    get_target_property(fetched lathe_${dependency} LATHE_FETCHED_HEADERS)
    if(fetched)
      install(DIRECTORY ${fetched}/CL DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lathe/third_party)
      file(GLOB license ${fetched}/LICENSE ${fetched}/../LICENSE.txt)
      install(FILES ${license} DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME LICENSE.${dependency})
    endif()
  endforeach()
endif()
