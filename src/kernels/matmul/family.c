#include "kernels/matmul/matmul.h"

const twi_family twi_matmul_family = {.name = "matmul",
                                      .noun = "a product",
                                      .normalize = twi_normalize_matmul,
                                      .gpu = &twi_matmul_gpu,
                                      .cpu = &twi_matmul_cpu};
