#pragma once

// Every op takes any view, runs on the device that holds its operands, and returns a new contiguous tensor unless it
// says otherwise. "Float" means f32, f16 or bf16; sums are kept in f32 at least. Operands that do not fit throw
// ShapeError, TypeError or DeviceError at the call.

// IWYU pragma: begin_exports
#include "treadle/ops/attention.h"
#include "treadle/ops/create.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/image.h"
#include "treadle/ops/index.h"
#include "treadle/ops/loss.h"
#include "treadle/ops/norm.h"
#include "treadle/ops/position.h"
#include "treadle/ops/product.h"
#include "treadle/ops/recurrent.h"
#include "treadle/ops/reduce.h"
#include "treadle/ops/shape.h"
#include "treadle/ops/statistics.h"
// IWYU pragma: end_exports
