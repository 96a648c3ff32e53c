# Writes the C source of web_files[], which files.h declares.
# usage: cmake -DOUTPUT=FILE "-DINPUTS=FILE;..." -P embed.cmake
set(type_.css "text/css; charset=utf-8")
set(type_.html "text/html; charset=utf-8")
set(type_.js "text/javascript; charset=utf-8")
set(type_.svg "image/svg+xml")

foreach(input IN LISTS INPUTS)
  get_filename_component(extension ${input} LAST_EXT)
  file(RELATIVE_PATH name ${CMAKE_CURRENT_LIST_DIR}/page ${input})
  file(SIZE ${input} size)
  file(READ ${input} hex HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" text "${hex}")
  string(APPEND rows
         "    {\"${name}\", \"${type_${extension}}\", {(const uint8_t *)\"${text}\", ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"server/web/files.h\"\n\n"
                     "const struct web_file web_files[] = {\n${rows}    {0},\n};\n")
