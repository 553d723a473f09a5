#pragma once

#include <cstdio>
#include <cstdlib>

#define EXPECT(...)                                                            \
  if (!(__VA_ARGS__)) {                                                        \
    std::fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
    std::abort();                                                              \
  }
