#pragma once

#include <cstdio>
#include <cstdlib>

#define EXPECT(condition)                                                    \
  if (!(condition)) {                                                        \
    std::fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
    std::abort();                                                            \
  }
