#pragma once

// The whole tensor library. Models are in engine.h.

// IWYU pragma: begin_exports
#include "treadle/autograd.h"
#include "treadle/device.h"
#include "treadle/dtype.h"
#include "treadle/error.h"
#include "treadle/files.h"
#include "treadle/host_memory.h"
#include "treadle/layers.h"
#include "treadle/ops.h"
#include "treadle/optimizers.h"
#include "treadle/parameters.h"
#include "treadle/program.h"
#include "treadle/shape.h"
#include "treadle/tensor.h"
// IWYU pragma: end_exports
