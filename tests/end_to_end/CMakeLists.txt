# Each file is a test program that drives the real tracewelld and tracewell through sockets.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  tracewell_test(end_to_end_${name} SOURCES ${source} LIBRARIES test_support)
endforeach()
