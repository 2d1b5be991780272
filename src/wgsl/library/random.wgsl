// Threefry-2x32-20. It has no loops, since lavapipe limits a shader's iterations.
fn threefry_round(x: array<U, 2>, turn: u32) -> array<U, 2> {
  let sum = x[0] + x[1];
  return array<U, 2>(sum, ((x[1] << U(turn)) | (x[1] >> U(32u - turn))) ^ sum);
}
fn threefry_group(x: array<U, 2>, turns: U, add0: U, add1: U) -> array<U, 2> {
  let halfway = threefry_round(threefry_round(x, turns.x), turns.y);
  let mixed = threefry_round(threefry_round(halfway, turns.z), turns.w);
  return array<U, 2>(mixed[0] + add0, mixed[1] + add1);
}
fn threefry(key0: U, key1: U, counter0: U, counter1: U) -> array<U, 2> {
  let key2 = key0 ^ key1 ^ U(0x1bd11bdau);
  let odd = U(13u, 15u, 26u, 6u);
  let even = U(17u, 29u, 16u, 24u);
  let x0 = array<U, 2>(counter0 + key0, counter1 + key1);
  let x1 = threefry_group(x0, odd, key1, key2 + U(1u));
  let x2 = threefry_group(x1, even, key2, key0 + U(2u));
  let x3 = threefry_group(x2, odd, key0, key1 + U(3u));
  let x4 = threefry_group(x3, even, key1, key2 + U(4u));
  return threefry_group(x4, odd, key2, key0 + U(5u));
}
