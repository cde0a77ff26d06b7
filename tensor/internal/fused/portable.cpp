#define GF_VARIANT portable
#define GF_LANES 4
#define GF_TARGET
#include "variant.h"
