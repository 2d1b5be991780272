// Buffer b, of a plain dtype. It is bound as 32-bit words, so that no dtype needs an optional
// feature. A raw element is its bits, at the low end of a word.
#let per_word = 32 / bits
#let mask = bits == 16 ? 65535 : 255
#let in_vectors = is_written ? stores_vectors : reads_vectors
#let words = in_vectors ? 4 / per_word : 1
// With the feature, though, single halves move on their own.
#let in_halves = has_f16 && is_f16 && !in_vectors && !reads_words
#let is_atomic = is_written && !in_vectors && !in_halves && (bits < 32 || adds)
#let element = in_halves ? "f16" : is_atomic ? "atomic<u32>" : words == 1 ? "u32" : words == 2 ? "vec2u" : "U"
#let packing = bits == 16 ? "halves" : "bytes"
@group(0) @binding(${b + 1}) var<storage, ${is_written ? "read_write" : "read"}> b${b}: array<${element}>;

#if is_read
  // The word that holds an element.
  fn word${b}(i: u32) -> u32 {
    #let at = bits == 32 ? "i" : "i / ${per_word}u"
    #if in_halves
      return bitcast<u32>(vec2<f16>(b${b}[i], 0.0h));
    #elif is_atomic
      return atomicLoad(&b${b}[${at}]);
    #elif words == 1
      return b${b}[${at}];
    #else
      return b${b}[i / 4u][${at} % ${words}u];
    #end
  }
  fn read${b}(i: u32) -> u32 {
    return ${bits == 32 || in_halves ? "word${b}(i)" : "(word${b}(i) >> (i % ${per_word}u * ${bits}u)) & ${mask}u"};
  }
  fn read${b}_each(i: U) -> U { return U(read${b}(i.x), read${b}(i.y), read${b}(i.z), read${b}(i.w)); }
#end

#if reads_words
  fn words${b}_each(i: U) -> U { return U(word${b}(i.x), word${b}(i.y), word${b}(i.z), word${b}(i.w)); }
#end

#if reads_vectors && in_vectors
  fn read${b}x4(i: u32) -> U { return ${bits == 32 ? "" : "unpack_${packing}"}(b${b}[i / 4u]); }
#elif reads_vectors
  fn read${b}x4(i: u32) -> U { return read${b}_each(i + LANES); }
#end

#if reads_vectors && is_half
  fn words${b}x4(i: u32) -> U { return U(${in_vectors ? "b${b}[i / 4u]" : "pack_halves(read${b}x4(i))"}, 0u, 0u); }
#end

#if is_written && stores_vectors
  fn write4${own}(i: u32, raw: U) { b${b}[i / 4u] = ${bits == 32 ? "" : "pack_${packing}"}(raw); }
#elif is_written
  fn write${own}(i: u32, raw: u32) {
    #if adds && is_float
      var seen = atomicLoad(&b${b}[i]);
      loop {
        let sum = bitcast<u32>(bitcast<f32>(seen) + bitcast<f32>(raw));
        let swap = atomicCompareExchangeWeak(&b${b}[i], seen, sum);
        if (swap.exchanged) { break; }
        seen = swap.old_value;
      }
    #elif adds
      atomic${keeps_largest ? "Max" : "Add"}(&b${b}[i], raw);
    #elif in_halves
      b${b}[i] = bitcast<vec2<f16>>(raw).x;
    #elif is_atomic
      // Other threads may write the rest of the word at the same time.
      let shift = i % ${per_word}u * ${bits}u;
      atomicAnd(&b${b}[i / ${per_word}u], ~(${mask}u << shift));
      atomicOr(&b${b}[i / ${per_word}u], raw << shift);
    #else
      b${b}[i] = raw;
    #end
  }
#end
