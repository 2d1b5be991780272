/* Writes one kernel's shader: a family's template, with the kernel's program in its holes.
 *
 * Names in the text: c<d> is the position along dimension d, and P.n<d> its extent. v<i> is the
 * value of instruction i, always a vector of 4. When a loop is unrolled, whatever differs between
 * its copies ends in _<copy>. generate.c lists the holes that every template has. */
#ifndef TWI_WGSL_EMIT_WRITER_H
#define TWI_WGSL_EMIT_WRITER_H

#include "wgsl/spec.h"
#include "wgsl/template/template.h"

/* It is the `user` of every hole's function. */
typedef struct twi_writer {
    twi_filler filler;
    const twi_spec *spec;
    unsigned copy_dims; /* the dimensions whose positions differ between copies */
    int copy;
    uint16_t written[TWI_MAX_INSTRS]; /* a bit for each copy whose value is in scope */
} twi_writer;

#define TWI_FORMAT(w, ...) twi_format(&(w)->filler, __VA_ARGS__)

/* Writes one line. */
void twi_line(twi_writer *w, const char *format, ...) TWI_PRINTF(2, 3);

/* "_<copy>" if anything that varies along `dims` differs between copies, else "". */
const char *twi_suffix(twi_writer *w, unsigned dims);

/* The extent of one dimension, and of all that count as the lane dimension. */
const char *twi_extent(twi_writer *w, int d);
const char *twi_lane_extent(twi_writer *w);

/* Declares the positions along a role's dimensions, from the number `flat`. With `quads`, it counts
 * the lane dimension, which is the role's fastest, in vectors of 4. */
void twi_write_positions(twi_writer *w, twi_role role, const char *flat, bool quads);

/* Declares `lanes`, the 4 positions along the lane dimension, none past its end. */
void twi_write_lanes(twi_writer *w);

/* " + position * stride", for those of the access's dimensions that are in `dims`. */
const char *twi_offset(twi_writer *w, int access, unsigned dims);

/* ---- values.c ---- */

const char *twi_vector_type(tnw_dtype dtype);
const char *twi_value_name(twi_writer *w, int instr);
const char *twi_op_text(twi_writer *w, twi_op op, tnw_dtype operands, const char *const args[3]);

/* The address of an access, at the positions that are declared. */
const char *twi_address(twi_writer *w, int access);

/* The raw elements that a load gives. `at` has the address of each access that it needs, as one
 * number or a vector of 4, whichever that access's reach takes. With `packed`, halves stay in
 * their words: two for a vector, else one for each lane. */
const char *twi_raw_load(twi_writer *w, int load, const char *(*at)(twi_writer *, int access),
                         bool packed);

/* Declares the value of an instruction, after those it needs, unless that has been done. */
void twi_write_value(twi_writer *w, int last);

/* The same for all that the store needs. */
void twi_write_result(twi_writer *w);

/* Stores the kernel's result, `shift` elements on. With `one`, only its first lane. */
void twi_write_store(twi_writer *w, const char *shift, bool one);

/* ---- buffers.c ---- */

/* Declares the buffers, with the functions of plain_buffer.wgsl or block_buffer.wgsl. */
void twi_write_buffers(twi_writer *w);

/* What follows `write` and `write4` in the names of the functions that store to a buffer. */
static inline const char *twi_writer_suffix(twi_writer *w, int buffer) {
    return buffer ? TWI_FORMAT(w, "_%d", buffer) : "";
}

/* Picks the library's conversions of f16 that use the device's own. */
static inline const char *twi_f16_prefix(const twi_writer *w) {
    return w->spec->converts_halves ? "native_" : "";
}

/* From raw elements of a dtype to values, and back. */
const char *twi_decoded(twi_writer *w, tnw_dtype dtype, const char *raw);
const char *twi_encoded(twi_writer *w, tnw_dtype dtype, const char *value);

/* ---- link.c ---- */

/* Appends the library items that the text names, and those that they name. */
void twi_link_library(twi_text *text);

#endif
