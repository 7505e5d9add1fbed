#pragma once

#include "common/half.h"

using __half = usvs::Half;
