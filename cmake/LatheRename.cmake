# cmake -DARCHIVE=<file> -DENTRY_POINTS=<a,b> -DNM=<program> -DOBJCOPY=<program> -DSECTIONS=<bool> -P LatheRename.cmake
#
# The work of lathe_isolate. Every linker merges by name, so the archive's symbols get a suffix that no other has.
cmake_minimum_required(VERSION 3.21)

execute_process(COMMAND ${NM} --defined-only --format=posix ${ARCHIVE} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
file(SHA1 ${ARCHIVE} hash)
string(SUBSTRING ${hash} 0 8 suffix)

# Sets `names` to those of the lines "NAME TYPE ..." that match.
function(find_names pattern)
  string(REGEX MATCHALL "\n${pattern} " names "\n${listing}")
  list(TRANSFORM names REPLACE "\n([^ ]+) .*" "\\1")
  list(REMOVE_DUPLICATES names)
  set(names "${names}" PARENT_SCOPE)
endfunction()

# The global ones, and the local ones that name ELF's groups of constructors and destructors.
find_names("([^ \n]+ [A-Zuvw]|_Z[^ \n]+ [a-z])")

# Some systems put an underscore before each name.
string(REPLACE , ";" entry_points ${ENTRY_POINTS})
foreach(name IN LISTS entry_points)
  if(NOT name IN_LIST names AND NOT _${name} IN_LIST names)
    message(FATAL_ERROR "lathe_isolate: ${ARCHIVE} defines no ${name}; an entry point must be extern \"C\"")
  endif()
  list(REMOVE_ITEM names ${name} _${name})
endforeach()

# Type information holds no code, and some libraries compare it by address to catch an exception.
list(FILTER names EXCLUDE REGEX "^_?_ZT[IS]")
list(TRANSFORM names REPLACE ".+" "--redefine-sym \\0=\\0.${suffix}\n" OUTPUT_VARIABLE options)

# With gcc for Windows, the linker merges by the names of sections, which have symbols of their own.
if(SECTIONS)
  find_names("\\.[a-z]+\\$[_.][^ \n]+ [a-z]")
  list(FILTER names EXCLUDE REGEX "\\$_ZT[IS]")
  list(TRANSFORM names REPLACE ".+" "--rename-section \\0=\\0.${suffix} --redefine-sym \\0=\\0.${suffix}\n")
  list(APPEND options ${names})
endif()

list(JOIN options "" options)
file(WRITE ${ARCHIVE}.options "${options}")
execute_process(COMMAND ${OBJCOPY} @${ARCHIVE}.options ${ARCHIVE} COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE ${ARCHIVE}.options)
