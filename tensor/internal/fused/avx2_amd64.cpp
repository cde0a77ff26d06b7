#define GF_VARIANT avx2
#define GF_LANES 8
#define GF_TARGET _Pragma("GCC target(\"avx2,fma\")")
#include "variant.h"
