// The buffers of a kernel that orders rows. A pair has its position in x and its key in y.
// P.n0 is the number of rows, P.n2 their length in the source, and P.results that in the result.
#include "wgsl/emit/prelude.wgsl"
alias Pair = vec2u;
const LAST_PAIR = Pair(0xffffffffu);
@group(0) @binding(1) var<storage, read_write> ordered: array<${stores_pairs ? "Pair" : "u32"}>;
@group(0) @binding(2) var<storage, read> source: array<${reads_pairs ? "Pair" : "u32"}>;

fn precedes(a: Pair, b: Pair) -> bool { return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x)); }

fn put(row: u32, at: u32, pair: Pair) {
  ordered[row * P.results + at] = pair${stores_pairs ? "" : ".x"};
}

#if reads_pairs
  fn pair_at(row: u32, at: u32) -> Pair { return source[row * P.n2 + at]; }
#else
  // Keys come from the bits alone. P.own0 inverts them for a descending order.
  fn pair_at(row: u32, at: u32) -> Pair {
    let element = row * P.n2 + at;
    #if bits == 32
      let raw = source[element];
    #else
      let raw = extractBits(source[element / ${32 / bits}u], element % ${32 / bits}u * ${bits}u, ${bits}u);
    #end
    #if infinity
      let size = raw & ${sign - 1}u;
      let number = select(${sign}u + size, ${sign}u - size, raw >= ${sign}u);
      let key = select(number, 0xffffffffu, size > ${infinity}u);
    #else
      let key = raw ^ ${sign}u;
    #end
    return Pair(at, key ^ P.own0);
  }
#end
