// Moves the pairs of one of a row's P.cols tiles to their places in the order of one digit, the byte
// at bit P.lanes of a key. The tile is put in that order first, so that neighbours are stored together.
//
// A team of 16 threads takes a stretch of the tile, 16 pairs in each round, and has a word for each
// digit. Its upper half counts the pairs so far, and its lower half marks the threads of this round.
#include "kernels/sort/gpu/pairs.wgsl"
#let size = threads * unroll
#let teams = threads / 16
// For each row and digit, the running sum of its counts in the tiles.
@group(0) @binding(3) var<storage, read> counted: array<u32>;
var<workgroup> words: array<atomic<u32>, ${max(teams * 256, size + 256)}>;

fn word(i: u32) -> u32 { return atomicLoad(&words[i]); }
fn set_word(i: u32, value: u32) { atomicStore(&words[i], value); }
fn digit_of(key: u32) -> u32 { return (key >> P.lanes) & 255u; }

// The sums over all lower digits, by doubling. It uses the first 1,024 words.
fn sums_below(digit: u32, counts: vec2u) -> vec2u {
  var sums = counts;
  var mine = digit;
  for (var reach = 1u; reach < 256u; reach *= 2u) {
    set_word(mine, sums.x);
    set_word(mine + 256u, sums.y);
    workgroupBarrier();
    if (digit >= reach) { sums += vec2u(word(mine - reach), word(mine - reach + 256u)); }
    mine ^= 512u;
  }
  workgroupBarrier();
  return sums - counts;
}

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  let row = group / P.cols;
  let tile = group - row * P.cols;
  let lane = thread % 16u;
  let team_words = thread / 16u * 256u;
  let first = tile * ${size}u + thread / 16u * ${16 * unroll}u + lane;
  #for i in unroll
    let at${i} = first + ${16 * i}u;
    let pair${i} = select(LAST_PAIR, pair_at(row, min(at${i}, P.n2 - 1u)), at${i} < P.n2);
  #end
  let digit = thread % 256u;
  let line = (row * 256u + digit) * P.cols;
  let in_row = counted[line + P.cols - 1u];
  let in_earlier_tiles = select(0u, counted[line + max(tile, 1u) - 1u], tile > 0u);
  for (var i = thread; i < ${teams * 256}u; i += ${threads}u) { set_word(i, 0u); }
  workgroupBarrier();

  // Each pair's rank among those of its team and digit.
  #for i in unroll
    let cell${i} = team_words + digit_of(pair${i}.y);
    #if i
      atomicSub(&words[cell${i - 1}], 1u << lane);
    #end
    atomicAdd(&words[cell${i}], 0x10000u + (1u << lane));
    workgroupBarrier();
    let seen${i} = word(cell${i});
    var rank${i} = (seen${i} >> 16u) - countOneBits((seen${i} & 0xffffu) >> lane);
    workgroupBarrier();
  #end

  // Its rank in the tile. For this, each thread looks after one digit.
  let before0 = 0u;
  #for team in teams
    let before${team + 1} = before${team} + (word(${team * 256}u + digit) >> 16u);
  #end
  workgroupBarrier();
  let below = sums_below(digit, vec2u(before${teams}, in_row));
  #for team in teams
    set_word(${team * 256}u + digit, below.x + before${team});
  #end
  workgroupBarrier();
  #for i in unroll
    rank${i} += word(cell${i});
  #end
  workgroupBarrier();

  // The keys change places, and then the positions. Behind them lies each digit's way to the row.
  set_word(${size}u + digit, below.y + in_earlier_tiles - below.x);
  #for i in unroll
    set_word(rank${i}, pair${i}.y);
  #end
  workgroupBarrier();
  #for i in unroll
    let key${i} = word(thread + ${i * threads}u);
  #end
  workgroupBarrier();
  #for i in unroll
    set_word(rank${i}, pair${i}.x);
  #end
  workgroupBarrier();
  let count = P.n2 - tile * ${size}u;
  #for i in unroll
    {
      let rank = thread + ${i * threads}u;
      let to = rank + word(${size}u + digit_of(key${i}));
      if (rank < count && to < P.results) { put(row, to, Pair(word(rank), key${i})); }
    }
  #end
}
