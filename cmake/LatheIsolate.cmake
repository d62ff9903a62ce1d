# lathe_isolate(TARGET ENTRY_POINTS <name>...)
#
# Makes the static library TARGET private but for the named extern "C" functions and variables, so that it can be
# compiled for a later instruction set than the rest of the program. Otherwise the linker keeps one copy of each inline
# function, Lathe's and the standard library's alike, and may give an old processor the copy that needs a new one.
include_guard(GLOBAL)

function(lathe_isolate target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" ENTRY_POINTS)
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL "STATIC_LIBRARY" OR NOT arg_ENTRY_POINTS OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: lathe_isolate(<static library> ENTRY_POINTS <name>...)")
  endif()
  set(objcopy ${CMAKE_OBJCOPY})
  if(APPLE AND NOT objcopy MATCHES llvm-objcopy) # Xcode has none, and GNU's damages Mach-O.
    find_program(LATHE_LLVM_OBJCOPY llvm-objcopy PATHS /opt/homebrew/opt/llvm/bin /usr/local/opt/llvm/bin)
    set(objcopy ${LATHE_LLVM_OBJCOPY})
  endif()
  if(NOT objcopy OR NOT CMAKE_NM)
    message(FATAL_ERROR "lathe_isolate needs nm and objcopy, or LLVM's: set CMAKE_NM and CMAKE_OBJCOPY")
  endif()

  # Code that is generated at link time has no symbols to rename. gcc's unique symbols keep a library from unloading.
  target_compile_options(${target} PRIVATE -fno-lto $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)

  list(JOIN arg_ENTRY_POINTS , entry_points)
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -DARCHIVE=$<TARGET_FILE:${target}> -DENTRY_POINTS=${entry_points} -DNM=${CMAKE_NM}
      -DOBJCOPY=${objcopy} -DSECTIONS=$<AND:$<BOOL:${WIN32}>,$<CXX_COMPILER_ID:GNU>>
      -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/LatheRename.cmake)
endfunction()
