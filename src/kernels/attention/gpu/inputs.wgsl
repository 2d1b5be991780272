// The start of the shaders that read queries, keys and values. Each defines at<b>(row, key).
#include "wgsl/emit/prelude.wgsl"
#include "kernels/attention/gpu/softmax.wgsl"
${buffers}
const THREADS = ${threads}u; const ACROSS = ${across}u;
const TILE_ROWS = ${tile_rows}u; const TILE_KEYS = ${tile_keys}u;
const QUADS = ${quads}u; const VALUE_QUADS = ${value_quads}u;

// One vector of an input: at an address, or by its row or key.
#for input in vector_inputs
  #let b = input + 1
  fn vector${b}(at: u32) -> F {
    #if is_f16(b)
      // The built-in may flush a subnormal, which is far less than a half's rounding of a score.
      return F(unpack2x16float(b${b}[at / 4u].x), unpack2x16float(b${b}[at / 4u].y));
    #else
      return ${decoded(b, "read${b}x4(at)")};
    #end
  }
  fn load${b}(i: u32, quad: u32) -> F { return vector${b}(at${b}(i, i) + quad * 4u); }
#end

fn causal_offset() -> i32 {
  return bitcast<i32>(${offset_buffer ? "read${offset_buffer}(P.a${offset_buffer})" : "P.own1"});
}

// Neighbouring threads that lie `together` differ in y, and read the same vector by x.
#macro find_place()
  let x = thread / ${together}u % ACROSS;
  let y = thread / ${together * across}u * ${together}u + thread % ${together}u;
#end
