# cmake -DSOURCE=kernels_cl/FAMILY/NAME.cl -DHEADER=NAME.hpp -P LatheEmbed.cmake
#
# Writes an OpenCL C file, with its includes in place, as the C++ string lathe::detail::ocl::NAME_text.
cmake_minimum_required(VERSION 3.21)

get_filename_component(folder ${SOURCE}/../.. ABSOLUTE)
file(RELATIVE_PATH path ${folder} ${SOURCE})
get_filename_component(name ${SOURCE} NAME_WE)

# The #line directives make a build log name the file and the line that were written.
function(expand result file)
  file(READ ${folder}/${file} rest)
  set(text "#line 1 \"${file}\"\n")
  set(line 1)
  while(rest MATCHES "#include \"([^\"]+)\"\n")
    set(directive "${CMAKE_MATCH_0}")
    expand(included ${CMAKE_MATCH_1})
    string(FIND "${rest}" "${directive}" begin)
    string(LENGTH "${directive}" length)
    math(EXPR end "${begin} + ${length}")
    string(SUBSTRING "${rest}" 0 ${begin} before)
    string(SUBSTRING "${rest}" ${end} -1 rest)
    string(REGEX REPLACE "[^\n]" "" breaks "${before}")
    string(LENGTH "${breaks}" lines)
    math(EXPR line "${line} + ${lines} + 1")
    string(APPEND text "${before}${included}#line ${line} \"${file}\"\n")
  endwhile()
  set(${result} "${text}${rest}" PARENT_SCOPE)
endfunction()

expand(text ${path})
file(WRITE ${HEADER} "// Generated from kernels_cl/${path}.
#pragma once

namespace lathe::detail::ocl {

// The standard promises literals of 64 KB alone. gcc and clang have no limit.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored \"-Woverlength-strings\"
inline constexpr char ${name}_text[] = R\"lathe_cl(${text})lathe_cl\";
#pragma GCC diagnostic pop

}  // namespace lathe::detail::ocl
")
