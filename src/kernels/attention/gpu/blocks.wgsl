// Products like those of slabs.wgsl, for lines so short that the workgroup keeps its own throughout. A thread has the
// scores of 4 own lines and of every ACROSS-th other, and then their totals in every ACROSS-th vector of the depth.
//
// It keeps the lines of `own_sides` buffers. The other lines of side 0 are in buffer `other_scorer`, and those
// of side 1 in `other_valuer`.
#let own_quads = tile_rows / 4
#let scores = tile_keys / across
#let columns = quads / across
#let loads = tile_keys * quads / threads
// [side][depth][own quad]
var<workgroup> own: array<F, ${own_sides * 4 * quads * own_quads}>;
// Each of two blocks holds a step's other lines, and later weights: [other][own quad]. There is no room for
// padding, so the vectors of row r are spread over the memory banks by an XOR with r % ACROSS.
#let block = tile_keys * max(quads, own_quads)
var<workgroup> blocks: array<F, ${2 * block}>;

#macro declare_others()
  let put_at = thread ^ (thread / QUADS % ACROSS);
  #for side in 2
    #for i in loads
      var next${side}_${i}: U;
    #end
  #end
#end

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
