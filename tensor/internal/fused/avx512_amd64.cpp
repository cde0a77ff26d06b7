#define GF_VARIANT avx512
#define GF_LANES 16
#define GF_TARGET _Pragma("GCC target(\"avx2,fma,avx512f,avx512bw,avx512dq,avx512vl\")")
#include "variant.h"
