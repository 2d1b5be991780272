/* The file formats: a parser for each, and a header writer for those that can be saved. */
#ifndef TWI_IO_FORMATS_FORMATS_H
#define TWI_IO_FORMATS_FORMATS_H

#include "base/text.h"
#include "io/header.h"

#define TWI_NPY_MAGIC "\x93NUMPY"
#define TWI_SAFETENSORS_METADATA "__metadata__"

/* Finds the format by the first bytes, and fills the parser's header. */
tnw_status twi_parse(twi_parser *parser);

tnw_status twi_parse_npy(twi_parser *parser);
tnw_status twi_parse_safetensors(twi_parser *parser);
tnw_status twi_parse_gguf(twi_parser *parser);

/* Each fills the empty `out` with all that comes before the data. Offsets count from there. */
void twi_write_npy_header(twi_text *out, const tnw_file_tensor *tensor);
void twi_write_safetensors_header(twi_text *out, const tnw_file_tensor *tensors, int count,
                                  const tnw_save_options *options);

#endif
