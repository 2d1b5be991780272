// The loader's items for an operand that is f16 in memory, on matrix units. An item is an octet: 8 halves,
// which move as they are. Each load costs several instructions for its address and its range check, and
// the units are idle meanwhile, so loads are as wide as they can be and addresses only count up.
#macro octet_item(side, step)
  #let a = access_of(side)
  #let per_row = (k_vectors(side) ? tile_k : side ? tile_n : tile_m) / 8
  #if step == PREPARE
    // Rows of 4 octets are stored in pairs, which share no memory bank if they lie 4 apart.
    #let row = "(item${n} / ${per_row}u)"
    let row${n} = ${per_row == 4 ? "(${row} & ~7u) | (${row} % 2u * 4u) | (${row} / 2u % 4u)" : row};
    let along${n} = item${n} % ${per_row}u;
    let to${n} = row${n} * ${slab_pitch(side)}u + along${n} * 2u;
    #if k_vectors(side)
      let start${n} = line${a}(first${side} + row${n}) + depth${a}(own_k + along${n} * 8u);
    #else
      let start${n} = line${a}(min(first${side} + along${n} * 8u, ${side ? "P.cols" : "P.rows"} - 8u)) + depth${a}(own_k + row${n});
    #end
    var next${n} = (batch${a}(batch) + start${n}) / 8u;
    var octet${n}: U;
  #elif step == FETCH
    octet${n} = b${buffer_of(side)}[next${n}];
    next${n} += depth${a}(${teams * tile_k}u) / 8u;
  #else
    slab${side}[half${side} + to${n}] = bitcast<H>(octet${n}.xy);
    slab${side}[half${side} + to${n} + 1u] = bitcast<H>(octet${n}.zw);
  #end
#end
