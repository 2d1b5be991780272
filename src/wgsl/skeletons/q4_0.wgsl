// Q4_0. A group is 8 scales, then 8 blocks of 16 bytes. Low nibbles are elements 0 to 15.
const ZERO_CODE$B = 8.0;
const HAS_BIAS$B = false;
fn block$B(n: u32) -> Block {
  let group = n / 8u * 9u;
  let codes = b$B[group + 1u + n % 8u];
  let scale = unpack_scale(b$B[group][n % 8u / 2u] >> (n % 2u * 16u));
  return Block(codes & U(0x0f0f0f0fu), (codes >> U(4u)) & U(0x0f0f0f0fu), vec2f(scale), vec2f());
}
