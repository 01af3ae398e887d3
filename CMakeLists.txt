cmake_minimum_required(VERSION 3.24)
project(onnx_ops LANGUAGES C)

option(ONNX_OPS_CHECKED "Check invariants and bounds, under AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ONNX_OPS_CHECK_RACES "Build with ThreadSanitizer" OFF)
option(ONNX_OPS_BASELINE_ONLY "For tests of something else than the CPU kernels: leave out their vector builds" OFF)
option(ONNX_OPS_COPY_STRINGS "For tests: read strings as under a C++ library other than GCC's" OFF)
option(ONNX_OPS_CUDA "Build the kernels for CUDAExecutionProvider" OFF)
option(ONNX_OPS_STAGED "For tests: run the CUDA kernels for nodes on the CPU provider, and copy their tensors" OFF)
set(ONNX_OPS_STAND_IN "" CACHE FILEPATH "For tests: a library to link in place of the CUDA runtime")
set(ONNX_OPS_TARGET_PYTHON "" CACHE PATH "For a cross build: where a Python for the other platform is installed")

if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang" OR MSVC)
  message(FATAL_ERROR "onnx-ops is written for GCC and Clang, and can't be built with ${CMAKE_C_COMPILER_ID} or its "
    "options. On Windows, use mingw-w64's GCC: put it on PATH, and set CC=gcc and CMAKE_GENERATOR=Ninja.")
endif()

if(ONNX_OPS_TARGET_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  file(GLOB Python_INCLUDE_DIRS "${ONNX_OPS_TARGET_PYTHON}/include/python3*")
  list(APPEND Python_INCLUDE_DIRS "${ONNX_OPS_TARGET_PYTHON}/include")
  set(Python_LIBRARY_DIRS "${ONNX_OPS_TARGET_PYTHON}/libs")
else()
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
endif()

set(KERNELS "${CMAKE_CURRENT_SOURCE_DIR}/cython_kernels")
file(GLOB_RECURSE CYTHON_MODULES CONFIGURE_DEPENDS "${KERNELS}/*.pxd")

set(CYTHON_DIRECTIVES language_level=3 cdivision=True wraparound=False initializedcheck=False)
if(ONNX_OPS_CHECKED)
  # Guarding globals would keep the module initialisers from being dropped.
  set(SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all --param=asan-globals=0 -O1 -g1 -DONNX_OPS_CHECKED)
else()
  list(APPEND CYTHON_DIRECTIVES boundscheck=False)
  if(ONNX_OPS_CHECK_RACES)
    set(SANITIZERS -fsanitize=thread -O1 -g1 -DONNX_OPS_CHECK_RACES)
  elseif(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    # A memoryview costs nothing only once it is inlined away, and GCC's usual limits stop that halfway.
    set(INLINING --param=inline-unit-growth=1000 --param=large-function-insns=30000 --param=large-stack-frame=65536)
  endif()
endif()
list(JOIN CYTHON_DIRECTIVES "," CYTHON_DIRECTIVES)

function(cythonize source output module)
  set(script "${CMAKE_CURRENT_SOURCE_DIR}/cythonize.cmake")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DPYTHON=${Python_EXECUTABLE}" "-DKERNELS=${KERNELS}" "-DSOURCE=${source}"
            "-DMODULE=${module}" "-DDIRECTIVES=${CYTHON_DIRECTIVES}" "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/${output}"
            -P "${script}"
    DEPENDS "${KERNELS}/${source}" ${CYTHON_MODULES} "${script}"
    VERBATIM)
endfunction()

include_directories("${KERNELS}")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_FLAGS_DEBUG "-g -O1")  # Without optimisation, the unused calls of Python would stay.
if(WIN32)
  # GCC can't align the stack for AVX on Windows, yet would use the instructions that need that.
  add_compile_options($<$<C_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>)
  add_compile_definitions(MS_WIN64 __USE_MINGW_ANSI_STDIO=1)
  add_link_options(-static)  # So that no library of the compiler's need be shipped.
endif()

add_library(platform OBJECT "${KERNELS}/core/base/platform.c" "${KERNELS}/core/base/processors.c")
set_target_properties(platform PROPERTIES C_VISIBILITY_PRESET hidden)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_libraries(platform PUBLIC pthread dl m)
endif()

# Compiles a Cython module as part of a plain C library.
function(add_cython_objects target module)
  add_library(${target} OBJECT ${module}.c)
  add_dependencies(${target} ${module}_source)
  target_include_directories(${target} SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
  target_compile_definitions(${target} PRIVATE __pyx_module_is_main_${module}=unused_flag_${target})
  target_compile_options(${target} PRIVATE -include core/base/no_module.h
    -Werror=incompatible-pointer-types -fno-trapping-math -fno-math-errno -ffp-contract=off -funroll-loops
    ${INLINING} ${SANITIZERS} ${ARGN})
  target_link_libraries(onnx_ops PRIVATE ${target})
endfunction()

function(add_kernels instruction_set)
  add_cython_objects(kernels_${instruction_set} kernels ${ARGN})
  target_compile_definitions(kernels_${instruction_set} PRIVATE LIST_KERNELS=list_kernels_${instruction_set})
endfunction()

foreach(module kernels library)
  cythonize(${module}.pyx ${module}.c ${module})
  add_custom_target(${module}_source DEPENDS ${module}.c)
endforeach()

# Every link fails if a symbol of Python is left: on Linux by --no-undefined, and elsewhere by default.
add_library(onnx_ops SHARED)
target_link_libraries(onnx_ops PRIVATE platform)
target_link_options(onnx_ops PRIVATE ${SANITIZERS})
set(EXPORTS RegisterCustomOps OnnxOpsAddToExtensions
  onnx_ops_operator onnx_ops_run onnx_ops_instruction_set onnx_ops_device_kernels)
if(WIN32)
  list(JOIN EXPORTS "\n" NAMES)
  file(CONFIGURE OUTPUT exports.def CONTENT "EXPORTS\n${NAMES}\n")
  target_sources(onnx_ops PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/exports.def")
  set_target_properties(onnx_ops PROPERTIES PREFIX "")
elseif(APPLE)
  list(JOIN EXPORTS "\n_" NAMES)
  file(CONFIGURE OUTPUT exports.txt CONTENT "_${NAMES}\n")
  target_link_options(onnx_ops PRIVATE "LINKER:-exported_symbols_list,${CMAKE_CURRENT_BINARY_DIR}/exports.txt")
else()
  file(CONFIGURE OUTPUT exports.map CONTENT "{ global: ${EXPORTS}; local: *; };\n")
  target_link_options(onnx_ops PRIVATE "LINKER:--no-undefined,--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map")
endif()

add_cython_objects(dispatch library)
if(ONNX_OPS_COPY_STRINGS)
  target_compile_definitions(dispatch PRIVATE ONNX_OPS_COPY_STRINGS)
endif()
add_kernels(baseline)
set(PROCESSOR "${CMAKE_SYSTEM_PROCESSOR}")
if(CMAKE_OSX_ARCHITECTURES)
  set(PROCESSOR "${CMAKE_OSX_ARCHITECTURES}")  # Several at once get only the baseline.
endif()
if(PROCESSOR MATCHES "^(x86_64|AMD64)$" AND NOT ONNX_OPS_BASELINE_ONLY)
  target_compile_definitions(dispatch PRIVATE ONNX_OPS_WITH_X86_KERNELS)
  set(AVX2 -mavx2 -mbmi -mbmi2 -mf16c -mpopcnt)
  add_kernels(avx2 ${AVX2})
  add_kernels(avx512 ${AVX2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprfchw -mprefer-vector-width=512)
elseif(PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$" AND NOT ONNX_OPS_BASELINE_ONLY)
  target_compile_definitions(dispatch PRIVATE ONNX_OPS_WITH_NEON_KERNELS)
  add_kernels(neon -DONNX_OPS_NEON)
endif()

if(ONNX_OPS_CUDA)
  include(cuda_kernels/cuda.cmake)
endif()

cythonize(arrays/_native.pyx _native.c onnx_ops._native)
add_library(_native SHARED _native.c)  # Python loads either kind, and zig can't link a MODULE for macOS.
target_include_directories(_native SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
# The stable ABI of Python 3.11, so that one wheel serves every later version.
target_compile_definitions(_native PRIVATE
  Py_LIMITED_API=0x030B0000 ONNX_OPS_LIBRARY_NAME="$<TARGET_FILE_NAME:onnx_ops>")
target_link_libraries(_native PRIVATE onnx_ops platform)
set_target_properties(_native PROPERTIES PREFIX "" SUFFIX .abi3.so INSTALL_RPATH "$ORIGIN")
if(WIN32)
  set_target_properties(_native PROPERTIES SUFFIX .pyd)
  target_link_libraries(_native PRIVATE "${Python_LIBRARY_DIRS}/python3.lib")
elseif(APPLE)
  set_target_properties(_native PROPERTIES INSTALL_RPATH @loader_path)
  target_link_options(_native PRIVATE LINKER:-undefined,dynamic_lookup)
endif()

install(TARGETS onnx_ops _native LIBRARY DESTINATION onnx_ops RUNTIME DESTINATION onnx_ops
  ARCHIVE DESTINATION unused EXCLUDE_FROM_ALL)
