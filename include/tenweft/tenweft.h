/* tenweft: tensor programs on any GPU, through WebGPU.
 *
 * This header brings in the whole API. Four rules hold throughout:
 *
 * Laziness   An op only describes work. Work runs, fused, when a result is read or evaluated.
 * Ownership  Arguments are borrowed. A resulting tensor belongs to the innermost open scope, or to
 *            the caller when none is open.
 * Errors     No function returns a NULL handle. A failed op returns an error tensor that later ops
 *            pass on, so calls nest and the first cause reaches the read. Nothing aborts or prints.
 * Threads    One thread at a time may use a context and its tensors. Contexts are independent.
 */
#ifndef TENWEFT_H
#define TENWEFT_H

#include "context.h"
#include "conv.h"
#include "core.h"
#include "elementwise.h"
#include "fft.h"
#include "file.h"
#include "future.h"
#include "grad.h"
#include "image.h"
#include "index.h"
#include "kernel.h"
#include "linalg.h"
#include "llm.h"
#include "nn.h"
#include "onnx.h"
#include "optim.h"
#include "profile.h"
#include "program.h"
#include "random.h"
#include "reduce.h"
#include "settings.h"
#include "shape.h"
#include "tasks.h"
#include "tensor.h"
#include "tokenizer.h"
#include "transcriber.h"
#include "tune.h"

#endif
