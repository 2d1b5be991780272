/* What the generators of each kernel scheme share.
 *
 * Names in the text: c<d> is the position along dimension d, and P.n<d> its extent. v<i> is the
 * value of instruction i, always a vector of 4. When a loop is unrolled, whatever differs between
 * its copies ends in _<copy>. */
#ifndef TWI_WGSL_WRITER_H
#define TWI_WGSL_WRITER_H

#include "wgsl/spec.h"

typedef struct twi_writer {
    const twi_spec *spec;
    twi_text *out;
    int depth;          /* of indentation */
    unsigned copy_dims; /* the dimensions whose positions differ between copies */
    int copy;
    uint16_t written[TWI_MAX_INSTRS]; /* a bit for each copy */
} twi_writer;

/* A piece of text of any length, which lasts until twi_forget_phrases. */
typedef struct twi_phrase {
    const char *chars;
} twi_phrase;
twi_phrase twi_say(const char *format, ...) TWI_PRINTF(1, 2);
#define TWI_SAY(...) (twi_say(__VA_ARGS__).chars)

/* Frees this thread's phrases. False if one was left empty for want of memory. */
bool twi_forget_phrases(void);

/* Writes one line, and follows its braces with the indentation. */
void twi_line(twi_writer *w, const char *format, ...) TWI_PRINTF(2, 3);

/* Appends a skeleton, with each `$name` replaced. `holes` lists names and texts in turn, then NULL.
 */
void twi_fill(twi_text *out, const char *skeleton, const char *const *holes);

/* "_<copy>" if anything that varies along `dims` differs between copies, else "". */
twi_phrase twi_suffix(const twi_writer *w, unsigned dims);

/* Declares the positions along a role's dimensions, from the number `flat`. With `quads`, it counts
 * the fastest of them in vectors of 4. */
void twi_write_positions(twi_writer *w, twi_role role, const char *flat, bool quads);

/* Declares `lanes`, the 4 positions along the lane dimension, none past its end. */
void twi_write_lanes(twi_writer *w);

/* The sum of position times stride, over those of the access's dimensions that are in `dims`. */
twi_phrase twi_offset(const twi_writer *w, int access, unsigned dims);

/* ---- values.c ---- */

const char *twi_vector_type(tnw_dtype dtype);
twi_phrase twi_value_name(const twi_writer *w, int instr);
twi_phrase twi_op_text(twi_op op, tnw_dtype operands, const char *const args[3]);

/* Declares the value of an instruction, after those it needs, unless that has been done. */
void twi_write_value(twi_writer *w, int last);

/* The same for all that the store needs. */
void twi_write_result(twi_writer *w);

/* Stores the kernel's result, `shift` elements on. With `one`, only its first lane. */
void twi_write_store(twi_writer *w, const char *shift, bool one);

/* ---- buffers.c ---- */

/* Declares the buffers, and for each read<b>(i) and perhaps read<b>x4(i), which give raw elements;
 * and write(i, raw) or write4(i, raw). */
void twi_write_buffers(twi_writer *w);

/* The value of a load from buffer b, at the address or addresses `at`. */
twi_phrase twi_load_text(const twi_spec *spec, int b, twi_reach reach, const char *at);
twi_phrase twi_raw_text(tnw_dtype dtype, const char *value);

/* ---- One for each scheme ---- */

void twi_write_map(twi_writer *w);
void twi_write_reduction(twi_writer *w);
void twi_write_tiles(twi_writer *w);
void twi_write_blocks(twi_writer *w);
void twi_write_direct(twi_writer *w);
void twi_write_attention(twi_writer *w);
twi_grid twi_attention_grid(const twi_kernel *kernel, const twi_variant *v);

/* product.c: for both matmul schemes, the operands' address functions and finish(). */
void twi_write_product_parts(twi_writer *w);
const twi_instr *twi_operand(const twi_spec *spec, int side);

/* Starts main(), as far as `group` and `thread`. */
void twi_write_entry(twi_writer *w);

/* link.c: appends the library items that the text names, and those that they name. */
void twi_link_library(twi_text *text);

/* Spells out what cmake/embed_wgsl.cmake shortened in the library and the skeletons. */
void twi_expand_phrases(twi_text *text);

#endif
