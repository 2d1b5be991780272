/* Matrix products. */
#ifndef TENWEFT_LINALG_H
#define TENWEFT_LINALG_H

#include "core.h"

/* NumPy's matmul: a vector gains and then loses an axis, and batch axes broadcast. Operands are
 * read in place through any view, block formats too: tnw_matmul(x, tnw_transpose(w, 0, 1)). */
TNW_API tnw_tensor *tnw_matmul(tnw_tensor *a, tnw_tensor *b);

#endif
