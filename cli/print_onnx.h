/* Printing what an ONNX model holds. */
#ifndef CLI_PRINT_ONNX_H
#define CLI_PRINT_ONNX_H

#include <stdio.h>
#include <tenweft/tenweft.h>

/* The width of a column that holds the ports' names, unless they are very long. */
size_t onnx_name_width(const tnw_onnx_port *ports, int count);

/* "name    float32  ", with the name in a column of that width. */
void print_onnx_name(const tnw_onnx_port *port, size_t width);

/* Everything, with what is not supported last, where it stays on the screen. */
void print_onnx(const tnw_onnx_info *info);

#endif
