// Reads of buffer b that give `fill` for the lanes that are not inside. With a branch, unlike with
// select(), no instruction waits for the load, and an address that is out of range is never used.
fn read${b}_each_if(i: U, inside: L, fill: U) -> U {
  var raw = fill;
  #for lane in 4
    if (inside[${lane}]) { raw[${lane}] = read${b}(i[${lane}]); }
  #end
  return raw;
}
#if reads_words
  fn words${b}_each_if(i: U, inside: L, fill: U) -> U {
    var raw = fill * 0x10001u;
    #for lane in 4
      if (inside[${lane}]) { raw[${lane}] = word${b}(i[${lane}]); }
    #end
    return raw;
  }
#end
#if reads_vectors
  fn read${b}x4_if(i: u32, inside: L, fill: U) -> U {
    var raw = fill;
    if (inside.x) { raw = read${b}x4(i); }
    return raw;
  }
#end
#if reads_vectors && is_half
  fn words${b}x4_if(i: u32, inside: L, fill: U) -> U {
    var raw = U(pack_halves(fill), 0u, 0u);
    if (inside.x) { raw = words${b}x4(i); }
    return raw;
  }
#end
