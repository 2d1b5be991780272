// The start of the shaders that read queries, keys and values. Each defines at<b>(row, key).
#include "wgsl/emit/prelude.wgsl"
#include "kernels/attention/gpu/softmax.wgsl"
${buffers}
const THREADS = ${threads}u; const ACROSS = ${across}u;
const TILE_ROWS = ${tile_rows}u; const TILE_KEYS = ${tile_keys}u;
const QUADS = ${quads}u; const VALUE_QUADS = ${value_quads}u;

// One vector of an input: at an address, or by its row or key. What is fetched ahead stays raw until it
// is used, or the thread would wait for it at once.
#for input in vector_inputs
  #let b = input + 1
  fn raw${b}(at: u32) -> U { return ${is_f16(b) ? "words" : "read"}${b}x4(at); }
  fn decode${b}(raw: U) -> F {
    // The built-in may flush a subnormal, which is far less than a half's rounding of a score.
    return ${is_f16(b) ? "F(unpack2x16float(raw.x), unpack2x16float(raw.y))" : decoded(b, "raw")};
  }
  fn fetch${b}(i: u32, quad: u32) -> U { return raw${b}(at${b}(i, i) + quad * 4u); }
  fn vector${b}(at: u32) -> F { return decode${b}(raw${b}(at)); }
  fn load${b}(i: u32, quad: u32) -> F { return decode${b}(fetch${b}(i, quad)); }
#end

fn causal_offset() -> i32 {
  return bitcast<i32>(${offset_buffer ? "read${offset_buffer}(P.a${offset_buffer})" : "P.own1"});
}

// P.own2 is dropout's threshold, and P.own3 its factor. attention.h says how it numbers the weights.
#if state_buffer
  var<private> state: U;
  fn dropout_factor() -> f32 { return bitcast<f32>(P.own3); }
  fn dropout_keeps(sharers: U, queries: U, keys: U) -> L {
    let weight_rows = ((c0 * P.n1 + c1) * P.n2 + sharers) * P.n3 + queries;
    let high = state[1] + state[3] + (weight_rows >> U(countLeadingZeros(P.n5)));
    return threefry(U(state[0]), high, weight_rows * P.n5 + keys, U(state[2]))[0] > U(P.own2);
  }
#end

#macro take_state()
  #for i in state_buffer ? 4 : 0
    state[${i}] = read${state_buffer}(P.a${state_buffer} + ${i}u);
  #end
#end

// Odd vectors run backwards, so that each multiply-add shares an operand with the one before, which a GPU need
// not fetch again.
#macro add_to(sum, vector, number, is_odd)
  #let order = is_odd ? ".wzyx" : ""
  ${sum} = fma(${vector}${order}, F(${number}), ${sum}${order})${order};
#end

// Neighbouring threads that lie `together` differ in y, and read the same vector by x.
#macro find_place()
  let x = thread / ${together}u % ACROSS;
  let y = thread / ${together * across}u * ${together}u + thread % ${together}u;
#end
