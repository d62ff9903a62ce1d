# lathe_isolate(TARGET ENTRY_POINTS <name>...)
#
# Makes the static library TARGET private but for the named extern "C" functions, so that it can be compiled for a later
# instruction set than the rest of the program. Otherwise the linker keeps one copy of each inline function, Lathe's and
# the standard library's alike, and may give an old processor the copy that needs a new one.
include_guard(GLOBAL)

function(lathe_isolate target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" ENTRY_POINTS)
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL "STATIC_LIBRARY" OR NOT arg_ENTRY_POINTS OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: lathe_isolate(<static library> ENTRY_POINTS <name>...)")
  elseif(NOT CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF" OR NOT CMAKE_OBJCOPY)
    message(FATAL_ERROR "lathe_isolate needs an ELF target and objcopy")
  endif()

  # objcopy can hide neither gcc's unique symbols nor those of code that is generated at link time.
  target_compile_options(${target} PRIVATE -fno-lto $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)

  # One object takes the place of the archive's members. It has no section groups, by which the linker merges copies.
  set(archive $<TARGET_FILE:${target}>)
  list(TRANSFORM arg_ENTRY_POINTS PREPEND --keep-global-symbol= OUTPUT_VARIABLE keep)
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation --whole-archive ${archive} -o ${archive}.o
    COMMAND ${CMAKE_OBJCOPY} ${keep} ${archive}.o
    COMMAND ${CMAKE_COMMAND} -E rm ${archive}
    COMMAND ${CMAKE_AR} rcs ${archive} ${archive}.o
    COMMAND ${CMAKE_COMMAND} -E rm ${archive}.o)
endfunction()
