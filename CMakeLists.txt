# pip builds through this file. Run by hand where there is no TensorFlow, it builds _native alone.
cmake_minimum_required(VERSION 3.24)
project(tf_csr_ops CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS build_config.bzl tools/probe.py)
execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/probe.py
                OUTPUT_VARIABLE probe COMMAND_ERROR_IS_FATAL ANY)

# Each member of the probe's JSON becomes a variable.
string(JSON count LENGTH "${probe}")
math(EXPR last "${count} - 1")
foreach(index RANGE ${last})
  string(JSON name MEMBER "${probe}" ${index})
  string(JSON ${name} GET "${probe}" ${name})
  string(JSON type TYPE "${probe}" ${name})
  if(type STREQUAL ARRAY)
    string(REGEX MATCHALL "\"[^\"]*\"" ${name} "${${name}}")
    string(REPLACE "\"" "" ${name} "${${name}}")
  endif()
endforeach()

file(CONFIGURE OUTPUT generated/tf_csr_ops/cc/build_info.h CONTENT "@BUILD_INFO_HEADER@" @ONLY)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
add_compile_options(${COPTS})
link_libraries(${LINKOPTS})
if(SANITIZERS)
  # Without warnings: GCC gives false ones about instrumented code.
  add_compile_options(-O1 -g1 -w -fsanitize=${SANITIZERS} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${SANITIZERS})
  add_compile_definitions(TF_CSR_OPS_ASSERT_INVARIANTS)
  list(APPEND NVCC_OPTS -DTF_CSR_OPS_ASSERT_INVARIANTS)
  if(NOT LIBFUZZER)  # These checks of each access make the build five times as long.
    add_compile_options(-fno-sanitize=alignment,null,object-size,pointer-overflow,vptr
                        -fno-sanitize-address-use-after-scope)
  endif()
endif()
if(TENSORFLOW_INCLUDE)
  include_directories(SYSTEM ${TENSORFLOW_INCLUDE})  # The core takes only Eigen from it.
endif()

add_library(core STATIC ${CORE_SRCS})
if(SANITIZERS)
  add_subdirectory(tests/core)
endif()

if(NVCC)
  # CMake's own CUDA support would choose other flags than Bazel's build.
  foreach(source ${CUDA_SRCS})
    string(MAKE_C_IDENTIFIER ${source} name)  # Several folders have files of one name.
    add_custom_command(
      OUTPUT ${name}.o DEPENDS ${source} DEPFILE ${name}.d VERBATIM
      COMMAND ${NVCC} ${NVCC_OPTS} -I${PROJECT_SOURCE_DIR} -MD -MF ${name}.d
              -c ${PROJECT_SOURCE_DIR}/${source} -o ${name}.o)
    list(APPEND cuda_objects ${PROJECT_BINARY_DIR}/${name}.o)
  endforeach()
  add_library(core_cuda STATIC ${cuda_objects})
  set_target_properties(core_cuda PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(core_cuda PUBLIC core ${CUDART})
else()
  message(STATUS "Building without the GPU kernels: ${WHY_NO_CUDA}")
  add_library(core_cuda STATIC ${NO_CUDA_SRCS})
  target_link_libraries(core_cuda PUBLIC core)
endif()

Python_add_library(_native MODULE WITH_SOABI ${NATIVE_SRCS})
target_include_directories(_native SYSTEM PRIVATE ${PYBIND_INCLUDE})
target_link_libraries(_native PRIVATE core_cuda)
install(TARGETS _native DESTINATION tf_csr_ops)

if(NOT TENSORFLOW_INCLUDE)
  if(SKBUILD)
    message(FATAL_ERROR "TensorFlow is not installed for ${Python_EXECUTABLE}")
  endif()
  return()
endif()

add_library(kernels OBJECT ${KERNEL_SRCS})
foreach(folder ${XLA_INCLUDES})
  target_include_directories(kernels SYSTEM PUBLIC ${TENSORFLOW_INCLUDE}/${folder})
endforeach()

function(add_plugin name sources library)
  add_library(${name} MODULE ${sources})
  set_target_properties(${name} PROPERTIES PREFIX "")
  # The static CUDA runtime must come before TensorFlow's stubs.
  target_link_libraries(${name} PRIVATE kernels ${library} ${ARGN} ${XLA_LIBRARY} ${TENSORFLOW_LIBRARY})
  target_link_options(${name} PRIVATE -Wl,-z,defs)
  install(TARGETS ${name} DESTINATION tf_csr_ops)
endfunction()

add_plugin(_cpu_ops "${CPU_PLUGIN_SRCS}" core)
add_plugin(_gpu_ops "${GPU_PLUGIN_SRCS}" core_cuda ${CUDART})
