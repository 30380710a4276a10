# Included in the build of libjpeg-turbo for the packages. SIMD code stands in for most of its loops
# in C, so only those that decode coefficients are optimised for speed.
file(GLOB files src/j*.c)
list(FILTER files EXCLUDE REGEX "/jd(coefct|huff|phuff)\\.c$")
set_source_files_properties(${files} PROPERTIES COMPILE_OPTIONS -Os)
