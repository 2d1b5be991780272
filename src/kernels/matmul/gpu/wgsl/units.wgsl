// The inner product on matrix units. Each subgroup keeps thread_m x thread_n fragments of sums, and
// warp_n subgroups take the columns of fragments in turn.
#include "wgsl/emit/matrices.wgsl"
#let warp_m = subgroups / warp_n
#let steps = tile_k / unit_k

// A slab keeps the order of its operand's vectors: [line][k] or [k][line]. Its rows are padded, which
// spreads a fragment's over the memory banks.
#for side in 2
  var<workgroup> slab${side}: array<H, ${slabs * slab_vectors(side)}>;
#end
// Only a store shows which thread has which sum. So `unroll` fragments of each subgroup at a time pass
// through here to the epilogue.
#let staged_quads = warp_n * unroll * unit_n / 4
var<workgroup> staged: array<F, ${warp_m * unit_m * (staged_quads + 1)}>;

#macro place(side, item, k, quad)
  #if k_vectors(side)
    let to${side}_${item} = ${quad} * ${4 * slab_pitch(side)}u + ${k} / 4u;
  #else
    let to${side}_${item} = ${k} * ${slab_pitch(side)}u + ${quad};
  #end
#end

#macro put(side, item)
  #for part in k_vectors(side) ? 4 : 1
    slab${side}[half${side} + to${side}_${item} + ${part * slab_pitch(side)}u] = part${part};
  #end
#end

#macro begin_sums()
  let y = subgroup / ${warp_n}u;
  let x = subgroup % ${warp_n}u;
  #for side in 2
    #let lines = side ? unit_n : thread_m * unit_m
    var corner${side} = ${side ? "x" : "y"} * ${k_vectors(side) ? lines * slab_pitch(side) : lines / 4}u;
  #end
  #for i in thread_m
    #for j in thread_n
      var sum${i}_${j} = Sums();
    #end
  #end
  // Even steps along k have one set of fragments, and odd steps the other.
  #for set in min(steps, 2)
    #for i in thread_m
      var a${set}_${i}: Left;
    #end
    #for j in thread_n
      var b${set}_${j}: Right;
    #end
  #end
#end

#macro load_step(step)
  #for side in 2
    #let pitch = slab_pitch(side)
    #let k = step * unit_k
    #for i in side ? thread_n : thread_m
      #let line = i * (side ? warp_n * unit_n : unit_m)
      #let at = "corner${side} + ${k_vectors(side) ? line * pitch + k / 4 : k * pitch + line / 4}u"
      {
        #use load_fragment("part", side ? "Right" : "Left", "slab${side}", at, pitch, k_vectors(side) != side)
        ${side ? "b" : "a"}${step % 2}_${i} = part;
      }
    #end
  #end
#end

#macro multiply_step(step)
  #for j in thread_n
    #for i in thread_m
      #use multiply_fragments("sum${i}_${j}", "a${step % 2}_${i}", "b${step % 2}_${j}")
    #end
  #end
#end

// Delivers the slabs from `k` on, and fetches later ones.
#macro advance(k)
  if (${teams == 2 ? "own_k == ${k} && " : ""}${k} < end) {
    #use load_slabs(DELIVER, k)
    own_k += ${teams * tile_k}u;
    if (${k} + ${teams * tile_k}u < end)
      #use load_slabs(FETCH, "${k} + ${teams * tile_k}u")
  }
#end

// Fragments are loaded a step ahead, also from one slab to the next, so the units have work while they arrive.
#macro multiply_slabs()
  #use advance("begin")
  #use swap_halves()
  workgroupBarrier();
  ${if_multiplying}{
    #use load_step(0)
  }
  for (var k = begin; k < end; k += ${tile_k}u) {
    #if slabs == 2
      #use advance("k + ${tile_k}u")
    #end
    ${if_multiplying}{
      #for step in steps - 1
        #use load_step(step + 1)
        #use multiply_step(step)
      #end
      #if steps % 2
        #use multiply_step(steps - 1)
      #end
    }
    workgroupBarrier();
    #if slabs == 2
      #for side in 2
        corner${side} += 2u * half${side} - ${slab_vectors(side)}u;
      #end
      #use swap_halves()
    #else
      #use advance("k + ${tile_k}u")
      workgroupBarrier();
    #end
    ${if_multiplying}{
      #use load_step(0)
      #if steps % 2 == 0
        #use multiply_step(steps - 1)
      #end
    }
  }
#end

// Takes a thread's quads of a round through the epilogue, or only starts its loads for them.
#macro finish_round(round, only_loads)
  #for item in ceil_div(quads, threads)
    ${(item + 1) * threads > quads ? "if (thread < ${quads % threads}u) " : ""}{
      let row = (thread + ${item * threads}u) / ${staged_quads}u;
      let quad = (thread + ${item * threads % staged_quads}u) % ${staged_quads}u;
      let own_row = first0 + (row / ${unit_m}u * ${thread_m}u + ${round} / ${across}u) * ${unit_m}u + row % ${unit_m}u;
      let own_quad = first1 / 4u + ${round} % ${across}u * ${staged_quads}u + quad;
      #if only_loads
        next${item} = load_for(batch, own_row, own_quad);
      #else
        finish_loaded(piece, batch, own_row, own_quad, staged[row * ${pitch}u + quad], loaded${item});
      #end
    }
  #end
#end

// The rounds are a loop, so that the text has the epilogue only for the quads of one.
#macro finish_sums()
  #let across = thread_n / unroll
  #let rounds = thread_m * across
  #let pitch = staged_quads + 1
  #let quads = warp_m * unit_m * staged_quads
  let staged_at = y * ${unit_m * pitch}u + x * ${unit_n / 4}u;
  #for item in ceil_div(quads, threads)
    var next${item}: Loaded;
  #end
  #if has_early_loads
    #use finish_round("0u", 1)
  #end
  for (var round = 0u; round < ${rounds}u; round++) {
    if (round > 0u) { workgroupBarrier(); }
    ${if_multiplying}{
      switch (round) {
        #for r in rounds
          ${r ? "case ${r}u" : "default"}: {
            #for j in unroll
              #use store_fragment("sum${r / across}_${r % across * unroll + j}", "staged", "staged_at + ${j * warp_n * unit_n / 4}u", pitch, 1)
            #end
          }
        #end
      }
    }
    workgroupBarrier();
    #for item in ceil_div(quads, threads)
      let loaded${item} = next${item};
    #end
    #if has_early_loads && rounds > 1
      if (round < ${rounds - 1}u) {
        #use finish_round("(round + 1u)", 1)
      }
    #end
    #use finish_round("round", 0)
  }
#end
