# `./dev pose` builds and runs it. Photos are read as lathe-net reads them.
add_executable(pose EXCLUDE_FROM_ALL main.cpp ${PROJECT_SOURCE_DIR}/benchmarks/net/stb.cpp)
set_source_files_properties(${PROJECT_SOURCE_DIR}/benchmarks/net/stb.cpp PROPERTIES COMPILE_OPTIONS -w)
target_link_libraries(pose PRIVATE lathe::model lathe_readers lathe_stb)
