// Brings lines of the inputs into workgroup memory as halves, for matrix units.
#include "wgsl/emit/matrices.wgsl"

// Vectors travel as they are stored, so that nothing waits for a load before it is put.
#for input in min(vector_inputs, 4)
  #let b = input + 1
  fn halves${b}(at: u32) -> ${is_f16(b) ? "H" : "F"} {
    return ${is_f16(b) ? "bitcast<H>(b${b}[at / 4u])" : "vector${b}(at)"};
  }
  #if is_f16(b)
    fn rounded${b}(x: H) -> H { return x; }
  #elif b >= 3
    fn rounded${b}(x: F) -> H { return to_halves(x); }
  #else
    // An infinity could make a score of -infinity, which would pass for a weight of 0.
    fn rounded${b}(x: F) -> H {
      return to_halves(select(x, bitcast<F>(U(0x7fc00000u | P.zero)), abs(x) >= F(65520.0)));
    }
  #end
#end

// The threads share out a block of TILE_KEYS lines, of `width` vectors each.
#macro find_vector(width, i)
  #if threads % width
    let line = (thread + ${i * threads}u) / ${width}u; let quad = (thread + ${i * threads}u) % ${width}u;
  #else
    let line = thread / ${width}u + ${i * threads / width}u; let quad = thread % ${width}u;
  #end
#end

#macro declare_lines(b, padded)
  #for i in ceil_div(tile_keys * padded, threads)
    var next${b}_${i}: ${is_f16(b) ? "H" : "F"};
  #end
#end

#macro fetch_lines(b, key, width, padded)
  #for i in ceil_div(tile_keys * padded, threads)
    {
      #use find_vector(padded, i)
      next${b}_${i} = halves${b}(at${b}(${key} + line, ${key} + line) + ${padded > width ? "min(quad, ${width - 1}u)" : "quad"} * 4u);
    }
  #end
#end

// A line is 0 from its `width` to where it is `padded`.
#macro put_lines(b, array, start, pitch, width, padded)
  #for i in ceil_div(tile_keys * padded, threads)
    {
      #use find_vector(padded, i)
      let v = rounded${b}(next${b}_${i});
      if (${(i + 1) * threads > tile_keys * padded ? "line < TILE_KEYS" : "true"}) {
        ${array}[${start}line * ${pitch}u + quad] = ${padded > width ? "select(H(), v, quad < ${width}u)" : "v"};
      }
    }
  #end
#end
