# Every dependency is a set of headers, so it is found by a header: that works for every version and in cross builds,
# where package configs are hidden or refuse the pointer size. CMAKE_PREFIX_PATH picks among installed copies.
include_guard(GLOBAL)
include(FetchContent)

# lathe_find_headers(NAME HEADER <file> GITHUB <owner/repository> VERSION <tag or commit>
#                    [FOLDER <include folder in the repository>] [SUFFIX <folder under include/>] [TARGET <name>])
#
# Defines the interface library lathe_NAME from the first of: TARGET, if the parent project has it; an installed copy;
# a download of VERSION.
function(lathe_find_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;GITHUB;VERSION;FOLDER;SUFFIX;TARGET" "")
  if(TARGET lathe_${name})
    return()
  endif()
  add_library(lathe_${name} INTERFACE)
  if(arg_TARGET AND TARGET ${arg_TARGET})
    target_link_libraries(lathe_${name} INTERFACE ${arg_TARGET})
    return()
  endif()

  string(TOUPPER LATHE_${name}_INCLUDE_DIR installed)
  find_path(${installed} ${arg_HEADER} PATH_SUFFIXES ${arg_SUFFIX} DOC "The folder that holds ${arg_HEADER}")
  mark_as_advanced(${installed})
  set(folder ${${installed}})
  if(NOT folder)
    message(STATUS "Lathe: ${arg_HEADER} is not installed; fetching ${arg_GITHUB} ${arg_VERSION}")
    # A SOURCE_SUBDIR that does not exist keeps the dependency's own CMake code out of the build.
    FetchContent_Declare(lathe_${name}
      URL https://github.com/${arg_GITHUB}/archive/${arg_VERSION}.tar.gz SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(lathe_${name})
    set(folder ${lathe_${name}_SOURCE_DIR}/${arg_FOLDER})
    set_target_properties(lathe_${name} PROPERTIES LATHE_FETCHED_HEADERS ${folder})
  endif()
  target_include_directories(lathe_${name} SYSTEM INTERFACE ${folder})
endfunction()

# Catch2 3 is a compiled library, and so is of no use in a cross build. LATHE_CATCH2_MAJOR says which was found.
function(lathe_find_catch2)
  if(NOT CMAKE_CROSSCOMPILING)
    find_package(Catch2 CONFIG QUIET)
  endif()
  if(Catch2_FOUND AND Catch2_VERSION VERSION_GREATER_EQUAL 3)
    add_library(lathe_catch2 INTERFACE)
    target_link_libraries(lathe_catch2 INTERFACE Catch2::Catch2)
    set(LATHE_CATCH2_MAJOR 3 CACHE INTERNAL "")
  else()
    lathe_find_headers(catch2 HEADER catch2/catch.hpp GITHUB catchorg/Catch2 VERSION v2.13.10 FOLDER single_include)
    set(LATHE_CATCH2_MAJOR 2 CACHE INTERNAL "")
  endif()
  target_compile_definitions(lathe_catch2 INTERFACE LATHE_CATCH2_MAJOR=${LATHE_CATCH2_MAJOR})
endfunction()

# Defines the interface library lathe_NAME.
function(lathe_dependency name)
  if(TARGET lathe_${name})
    return()
  elseif(name STREQUAL xsimd)
    lathe_find_headers(xsimd HEADER xsimd/xsimd.hpp GITHUB xtensor-stack/xsimd VERSION 14.2.0 FOLDER include
      TARGET xsimd)
  elseif(name STREQUAL fp16)
    lathe_find_headers(fp16 HEADER fp16.h GITHUB Maratyszcza/FP16 VERSION 4dfe081cf6bcd15db339cf2680b9281b8451eeb3
      FOLDER include TARGET fp16)
  elseif(name STREQUAL catch2)
    lathe_find_catch2()
  elseif(name STREQUAL cli11)
    lathe_find_headers(cli11 HEADER CLI/CLI.hpp GITHUB CLIUtils/CLI11 VERSION v2.1.2 FOLDER include)
  elseif(name STREQUAL csv)
    lathe_find_headers(csv HEADER csv.h GITHUB ben-strasser/fast-cpp-csv-parser
      VERSION a71a87e700b0fb92645c6b124742cbf326e0f7b1 SUFFIX libfccp)
  elseif(name STREQUAL json)
    lathe_find_headers(json HEADER nlohmann/json.hpp GITHUB nlohmann/json VERSION v3.11.2 FOLDER include)
  elseif(name STREQUAL stb)
    lathe_find_headers(stb HEADER stb_image_write.h SUFFIX stb
      GITHUB nothings/stb VERSION 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55)
  elseif(name STREQUAL fmt)
    lathe_find_headers(fmt HEADER fmt/format.h GITHUB fmtlib/fmt VERSION 9.1.0 FOLDER include)
    target_compile_definitions(lathe_fmt INTERFACE FMT_HEADER_ONLY)
  else()
    message(FATAL_ERROR "lathe_dependency: unknown name ${name}")
  endif()
endfunction()
