/* Settings of an open context: fusion, speed against precision, and the memory that it keeps. */
#ifndef TENWEFT_SETTINGS_H
#define TENWEFT_SETTINGS_H

#include "core.h"

/* Off, every op is a kernel of its own; views stay free. TENWEFT_FUSION=0 starts with it off. */
TNW_API void tnw_set_fusion(tnw_context *ctx, bool on);

/* The fast mode for block-quantised weights, off at first. On, a product with such weights may
 * round each 32 activations to int8, in steps of their largest size over 127, and sum in integers.
 * A program keeps the mode of its recording. */
TNW_API void tnw_set_int8_activations(tnw_context *ctx, bool on);

typedef enum tnw_precision { TNW_PRECISION_FULL = 0, TNW_PRECISION_HALF = 1 } tnw_precision;

/* f16 products use matrix units wherever there are any. With TNW_PRECISION_HALF, so do those of
 * f32, bf16 and block formats, whose operands are then rounded to f16; one past its range gives a
 * result that is not finite. Sums stay in f32. A program keeps the precision of its recording. */
TNW_API tnw_status tnw_set_precision(tnw_context *ctx, tnw_precision precision);

/* The most compiled pipelines to keep (512 at first); 0 turns the cache off. The least recently
 * used go first, but one that a program or a kernel holds lives on. */
TNW_API void tnw_set_pipeline_cache_size(tnw_context *ctx, size_t count);
TNW_API void tnw_clear_pipeline_cache(tnw_context *ctx);

/* The most bytes of idle buffers to keep for reuse; 0 turns the pool off. */
TNW_API void tnw_set_pool_bytes(tnw_context *ctx, uint64_t bytes);
TNW_API void tnw_clear_pool(tnw_context *ctx);

/* The most bytes for tensors, live and pooled together; 0 sets no limit. Work that would pass it
 * fails with TNW_ERROR_MEMORY, and can be tried again. */
TNW_API void tnw_set_memory_budget(tnw_context *ctx, uint64_t bytes);

#endif
