/* The kernel families: FAMILY(ID, name) stands for the descriptor twi_<name>_family, which its
 * folder in src/kernels defines. The includer defines FAMILY, so there is no include guard. */
// clang-format off
FAMILY(MAP, map)
FAMILY(REDUCE, reduce)
FAMILY(MATMUL, matmul)
FAMILY(SCAN, scan)
FAMILY(SORT, sort)
FAMILY(MERGE, merge)
FAMILY(RADIX_COUNT, radix_count)
FAMILY(RADIX, radix)
FAMILY(TOPK, topk)
FAMILY(ATTENTION, attention)
FAMILY(ATTENTION_JOIN, attention_join)
FAMILY(ATTENTION_DQ, attention_dq)
FAMILY(ATTENTION_DKV, attention_dkv)
FAMILY(RESAMPLE, resample)
FAMILY(GRID_SAMPLE, grid_sample)
FAMILY(MOMENTS, moments)
FAMILY(ARGMAX, argmax)
FAMILY(SOFTMAX_SUM, softmax_sum)
FAMILY(CUSTOM, custom)
// clang-format on
