# cmake -DPAGE=<file> -DSOURCE=<file> -P CheckQuoted.cmake: fails unless PAGE holds all of SOURCE, verbatim.
file(READ ${PAGE} page)
file(READ ${SOURCE} source)
string(FIND "${page}" "${source}" position)
if(position EQUAL -1)
  message(FATAL_ERROR "${PAGE} must quote ${SOURCE} verbatim")
endif()
