// The gradient in f32, for lines so short that the workgroup keeps its own throughout. A thread has the scores of 4
// own lines and of every ACROSS-th other, and then their totals in every ACROSS-th vector of the depth.
#include "kernels/attention/gpu/gradient/common.wgsl"
#let own_quads = tile_rows / 4
#let scores = tile_keys / across
#let columns = quads / across
#let loads = tile_keys * quads / threads
// [scorer or valuer][depth][own quad]
var<workgroup> own: array<F, ${8 * quads * own_quads}>;
// Each of two blocks holds a step's other lines, and later weights: [other][own quad]. There is no room for
// padding, so the vectors of row r are spread over the memory banks by an XOR with r % ACROSS.
#let block = tile_keys * max(quads, own_quads)
var<workgroup> blocks: array<F, ${2 * block}>;

// Queries take the scale, so that every kernel rounds a score alike.
#macro take_own(side, b)
  for (var i = thread; i < ${own_quads * quads}u; i += THREADS) {
    let line = first_row + i % ${own_quads}u * 4u;
    let quad = i / ${own_quads}u;
    let depths = transpose(M(load${b}(line, quad), load${b}(line + 1u, quad), load${b}(line + 2u, quad), load${b}(line + 3u, quad)));
    #for j in 4
      own[(${side * 4 * quads + j}u + quad * 4u) * ${own_quads}u + i % ${own_quads}u] = depths[${j}]${b == 1 ? " * scale" : ""};
    #end
  }
#end

// A loop that runs once, as a compiler would turn a short branch into predicates, and then move the loads down.
#macro fetch(key, sides)
  for (var first = ${key}; first < end; first += end) {
    #for side in sides
      #for i in loads
        next${side}_${i} = fetch${side ? other_valuer : other_scorer}(first + thread / QUADS + ${i * threads / quads}u, thread % QUADS);
      #end
    #end
  }
#end

#macro put(side, factor)
  #for i in loads
    blocks[put_at + ${side * block + i * threads}u] = decode${side ? other_valuer : other_scorer}(next${side}_${i})${factor};
  #end
#end

// Odd vectors run backwards, so that each multiply-add shares an operand with the one before.
#macro add_to(sum, vector, number, is_odd)
  #let order = is_odd ? ".wzyx" : ""
  ${sum} = fma(${vector}${order}, F(${number}), ${sum}${order})${order};
#end

#macro multiply_depths(side, name)
  #for c in scores
    var ${name}${c} = F();
  #end
  for (var first = 0u; first < QUADS; first += ${unroll}u) {
    #for q in unroll
      {
        #for c in scores
          let other${c} = blocks[x * QUADS + ((first + ${q}u) ^ x) + ${side * block + c * across * quads}u];
        #end
        #for j in 4
          let own${j} = own[first * ${4 * own_quads}u + y + ${(4 * (side * quads + q) + j) * own_quads}u];
          #for c in scores
            #use add_to("${name}${c}", "own${j}", "other${c}[${j}]", c % 2)
          #end
        #end
      }
    #end
  }
#end

#macro put_weights(side, name)
  #for c in scores
    blocks[x * ${own_quads}u + (y ^ x) + ${side * block + c * across * own_quads}u] = ${name}${c};
  #end
#end

// Adds the lines of one block, times the weights in the other.
#macro multiply_values(side, totals)
  #let stride = across * max(unroll / 2, 1)
  for (var first = 0u; first < TILE_KEYS; first += ${stride}u) {
    #for k in stride
      {
        let weight = blocks[first * ${own_quads}u + (y ^ ${k % across}u) + ${(1 - side) * block + k * own_quads}u];
        #for c in columns
          let value${c} = blocks[first * QUADS + (x ^ ${k % across}u) + ${side * block + k * quads + c * across}u];
          #for i in 4
            #use add_to("${totals}${c}[${i}]", "weight", "value${c}[${i}]", i % 2)
          #end
        #end
      }
    #end
  }
  workgroupBarrier();
#end

// Turns the scores into W, and the products G V^T into S'.
#macro weigh()
  #for c in scores
    #let notes = owns_keys ? "note${c}" : "notes"
    weights${c} = weights_of(weights${c}, own_lines, U(key + x + ${c * across}u), F(${notes}[0]), F(${notes}[1]));
    slopes${c} = weights${c} * (slopes${c} - ${notes}[2]);
  #end
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  #use find_lines()
  #use find_place()
  let own_lines = first_row + y * 4u + LANES;
  let put_at = thread ^ (thread / QUADS % ACROSS);
  #for side in 2
    #for i in loads
      var next${side}_${i}: U;
    #end
  #end
  #for c in columns
    var totals${c} = M();
    var value_totals${c} = M();
  #end
  #use fetch("begin", 2)
  #use take_own(0, own_scorer)
  #use take_own(1, own_valuer)
  #if !owns_keys
    let notes = notes_of(own_lines);
  #end

  for (var key = begin; key < end; key += TILE_KEYS) {
    #use put(0, owns_keys ? " * scale" : "")
    #use put(1, "")
    workgroupBarrier();
    #use multiply_depths(0, "weights")
    #for c in owns_keys ? scores : 0
      let note${c} = load5(key + x + ${c * across}u, 0u);
    #end
    #use multiply_depths(1, "slopes")
    #use weigh()
    workgroupBarrier();
    #if owns_keys
      // W takes the place of the queries, which then come again.
      #use put_weights(0, "weights")
      workgroupBarrier();
      #use fetch("key", 1)
      #use multiply_values(1, "value_totals")
      #use put(0, "")
    #end
    #use put_weights(1, "slopes")
    workgroupBarrier();
    #use fetch("key + TILE_KEYS", 2)
    #use multiply_values(0, "totals")
  }

  #for c in columns
    #for i in 4
      store(own_lines[${i}], x + ${c * across}u, transpose(totals${c})[${i}], false);
      #if owns_keys
        store(own_lines[${i}], x + ${c * across}u, transpose(value_totals${c})[${i}], true);
      #end
    #end
  #end
}
