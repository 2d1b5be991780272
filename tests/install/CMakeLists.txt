# A user's project, in C++ alone but for one folder. tenweft.cmake, which the test takes from the
# manual, brings tenweft in and links `app` to it.
cmake_minimum_required(VERSION 3.21)
project(client LANGUAGES CXX)

# Names that tenweft's own build uses too.
set(found /nowhere)
set(simd_objects /nowhere.o)

add_executable(app main.cpp)
include(tenweft.cmake)

add_executable(app_static main.cpp)
target_link_libraries(app_static PRIVATE tenweft::static)

add_subdirectory(c)
