// The inner product in ordinary arithmetic. Each thread keeps thread_m x thread_n sums in named
// registers. Loops are unrolled in the text, as drivers cannot unroll what the WGSL compilers emit.
#let down = tile_m / thread_m
#let across = tile_n / thread_n

// A slab is [k][quad] vectors. Where the loader writes along k, rows are skewed, which spreads the
// writes of neighbouring threads over the memory banks. With two slabs, `half` picks one.
#for side in 2
  var<workgroup> slab${side}: array<T, ${slabs * slab_vectors(side)}>;
#end

#macro place(side, item, k, quad)
  #let step = k_vectors(side) ? 4 : 1
  let to${side}_${item} = ${k} / ${step}u * ${slab_row(side, step)}u + ${quad};
#end

#macro put(side, item)
  #let to = "half${side} + to${side}_${item}"
  #if k_vectors(side)
    #for k in 4
      slab${side}[${to} + ${slab_row(side, k)}u] = T(part0[${k}], part1[${k}], part2[${k}], part3[${k}]);
    #end
  #else
    slab${side}[${to}] = part0;
  #end
#end

#macro begin_sums()
  // 32 neighbouring threads cover a compact patch, and each 4 a square of it. They then read so few distinct
  // vectors that workgroup memory serves them in half the time.
  let warp = thread / 32u;
  let x = warp % ${across / warp_n}u * ${warp_n}u + thread / 2u % ${warp_n}u;
  let y = warp / ${across / warp_n}u * ${32 / warp_n}u + thread % 32u / ${2 * warp_n}u * 2u + thread % 2u;
  #for row in thread_m
    #for j in thread_n / 4
      var sum${row}_${j} = T();
    #end
  #end
#end

// Odd rows run backwards, and keep their sums so. Each multiply-add then shares an operand with the
// one before, which a GPU need not fetch again.
#macro multiply_row(k, row)
  #for i in thread_n / 4
    #let j = row % 2 ? thread_n / 4 - 1 - i : i
    #let a = "T(a${k}_${row / 4}[${row % 4}])"
    #let b = "b${k}_${j}${row % 2 ? ".wzyx" : ""}"
    #let sum = "sum${row}_${j}"
    ${sum} = ${is_float ? "fma(${a}, ${b}, ${sum})" : "${a} * ${b} + ${sum}"};
  #end
#end

// Round r takes `unroll` rows of the slabs.
#macro multiply_round()
  #for side in 2
    #let start = "half${side} + ${side ? "x" : "y"}"
    #if unroll == tile_k
      let at${side} = ${start};
    #elif k_vectors(side) && unroll < 4
      let at${side} = ${start} + r / ${4 / unroll}u * ${slab_row(side, 4)}u + r % ${4 / unroll}u * ${slab_row(side, unroll)}u;
    #else
      let at${side} = ${start} + r * ${slab_row(side, unroll)}u;
    #end
  #end
  #for k in unroll
    #for i in thread_m / 4
      let a${k}_${i} = slab0[at0 + ${slab_row(0, k) + i * down}u];
    #end
    #for j in thread_n / 4
      let b${k}_${j} = slab1[at1 + ${slab_row(1, k) + j * across}u];
    #end
    #for row in thread_m
      #use multiply_row(k, row)
    #end
  #end
#end

#macro multiply_slabs()
  for (var k = begin; k < end; k += ${tile_k}u) {
    #use load_slabs(DELIVER, "k")
    workgroupBarrier();
    if (k + ${tile_k}u < end)
      #use load_slabs(FETCH, "k + ${tile_k}u")
    #if unroll == tile_k
      #use multiply_round()
    #else
      for (var r = 0u; r < ${tile_k / unroll}u; r++) {
        #use multiply_round()
      }
    #end
    #use swap_halves()
    ${slabs == 1 ? "workgroupBarrier();" : ""}
  }
#end

// Takes four rows of sums through the epilogue, or only starts its loads for them.
#macro finish_block(block, only_loads)
  #for i in 4
    #for j in thread_n / 4
      #let row = 4 * block + i
      #let place = "batch, first0 + y * 4u + ${block * down * 4 + i}u, first1 / 4u + x + ${j * across}u"
      #if only_loads
        loaded${i}_${j} = load_for(${place});
      #else
        finish_loaded(piece, ${place}, sum${row}_${j}${row % 2 ? ".wzyx" : ""} + zero, loaded${i}_${j});
      #end
    #end
  #end
#end

#macro finish_sums()
  // A sum that is stored as it is must lie in an aligned group of registers, where it conflicts with
  // its operands' banks. Adding a zero that the compiler cannot see frees it.
  let zero = bitcast<T>(U(P.zero));
  #for block in thread_m / 4
    {
      #for i in thread_n
        var loaded${i % 4}_${i / 4}: Loaded;
      #end
      #if has_early_loads
        if (P.zero == 0u) {
          #use finish_block(block, 1)
        }
      #end
      #use finish_block(block, 0)
    }
  #end
#end
