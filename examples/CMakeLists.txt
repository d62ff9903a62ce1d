# Built as a user would build it, from the headers alone.
add_executable(first_convolution first_convolution.cpp)
target_link_libraries(first_convolution PRIVATE lathe::lathe)
add_test(NAME example.first_convolution COMMAND first_convolution)
set_tests_properties(example.first_convolution PROPERTIES PASS_REGULAR_EXPRESSION "^6 8 12 14 \n$")
foreach(example first_convolution run_model) # tests/embedding/install runs the second.
  add_test(NAME example.${example}_in_readme COMMAND ${CMAKE_COMMAND} -DPAGE=${PROJECT_SOURCE_DIR}/README.md
    -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/${example}.cpp -P ${PROJECT_SOURCE_DIR}/cmake/CheckQuoted.cmake)
endforeach()

if(TARGET lathe::opencl AND LATHE_THOROUGH)
  add_executable(shared_buffer shared_buffer.cpp)
  target_link_libraries(shared_buffer PRIVATE lathe::opencl)
  target_compile_options(shared_buffer PRIVATE -O0)
  add_test(NAME example.shared_buffer COMMAND shared_buffer)
  set_tests_properties(example.shared_buffer PROPERTIES PASS_REGULAR_EXPRESSION "^5 7 13 15 \n$" LABELS opencl)
endif()

if(LATHE_THOROUGH AND NOT CMAKE_CROSSCOMPILING)
  find_package(OpenMP QUIET)
endif()
if(OpenMP_CXX_FOUND)
  add_executable(own_threads own_threads.cpp)
  target_link_libraries(own_threads PRIVATE lathe::lathe OpenMP::OpenMP_CXX)
  add_test(NAME example.own_threads COMMAND own_threads)
  set_tests_properties(example.own_threads PROPERTIES
    PASS_REGULAR_EXPRESSION "^144 to 144, from [1-9][0-9]* tasks in [1-9][0-9]* bytes\n$")
endif()

# dispatch/ is a project of its own, which tests/embedding/dispatch builds.
if(LATHE_BUILD_PROGRAMS)
  add_subdirectory(chat)
  add_subdirectory(classify)
  add_subdirectory(pose)
endif()
