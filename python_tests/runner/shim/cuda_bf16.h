#pragma once

#include "common/half.h"

using __nv_bfloat16 = usvs::BFloat16;
