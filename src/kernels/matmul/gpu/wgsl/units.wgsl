// The inner product on matrix units. Each subgroup keeps thread_m x thread_n fragments of sums, and
// warp_n subgroups lie side by side.
#include "wgsl/emit/matrices.wgsl"
#let warp_m = subgroups / warp_n

// A slab keeps the order of its operand's vectors: [line][k] or [k][line]. Its rows are padded, which
// spreads a fragment's over the memory banks.
#for side in 2
  var<workgroup> slab${side}: array<H, ${slab_vectors(side)}>;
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
    slab${side}[to${side}_${item} + ${part * slab_pitch(side)}u] = part${part};
  #end
#end

#macro begin_sums()
  let y = subgroup / ${warp_n}u;
  let x = subgroup % ${warp_n}u;
  #for side in 2
    #let lines = side ? thread_n * unit_n : thread_m * unit_m
    let corner${side} = ${side ? "x" : "y"} * ${k_vectors(side) ? lines * slab_pitch(side) : lines / 4}u;
  #end
  #for i in thread_m
    #for j in thread_n
      var sum${i}_${j} = Sums();
    #end
  #end
#end

#macro load_operand(side, name, line, k)
  #let pitch = slab_pitch(side)
  #let at = "corner${side} + ${k_vectors(side) ? line * pitch + k / 4 : k * pitch + line / 4}u"
  #use load_fragment(name, side ? "Right" : "Left", "slab${side}", at, pitch, k_vectors(side) != side)
#end

#macro multiply_slabs()
  ${if_multiplying}{
    #for step in tile_k / unit_k
      #for i in thread_m
        #use load_operand(0, "a${step}_${i}", i * unit_m, step * unit_k)
      #end
      #for j in thread_n
        #use load_operand(1, "b${step}_${j}", j * unit_n, step * unit_k)
        #for i in thread_m
          #use multiply_fragments("sum${i}_${j}", "a${step}_${i}", "b${step}_${j}")
        #end
      #end
    #end
  }
#end

#macro finish_staged(function, at)
  {
    let row = ${at} / ${staged_quads}u;
    let quad = ${at} % ${staged_quads}u;
    ${function}(piece, batch,
      first0 + (row / ${unit_m}u * ${thread_m}u + round / ${across}u) * ${unit_m}u + row % ${unit_m}u,
      first1 / 4u + (quad / ${own_quads}u * ${across}u + round % ${across}u) * ${own_quads}u + quad % ${own_quads}u,
      staged[row * ${pitch}u + quad]);
  }
#end

// The rounds are a loop, so that the text has the epilogue only for the quads of one.
#macro finish_sums()
  #let across = thread_n / unroll
  #let pitch = staged_quads + 1
  #let quads = warp_m * unit_m * staged_quads
  #let own_quads = unroll * unit_n / 4
  let is_whole = first0 + ${tile_m}u <= P.rows && first1 + ${tile_n}u <= P.cols;
  let staged_at = y * ${unit_m * pitch}u + x * ${own_quads}u;
  for (var round = 0u; round < ${thread_m * across}u; round++) {
    if (round > 0u) { workgroupBarrier(); }
    ${if_multiplying}{
      switch (round) {
        #for r in thread_m * across
          ${r ? "case ${r}u" : "default"}: {
            #for j in unroll
              #use store_fragment("sum${r / across}_${r % across * unroll + j}", "staged", "staged_at + ${j * unit_n / 4}u", pitch, 1)
            #end
          }
        #end
      }
    }
    workgroupBarrier();
    // With no branches between them, the epilogue's loads for all of a thread's quads start together.
    #let items = min(quads / threads, 8)
    var at = thread;
    #if items
      if (is_whole) {
        #for item in items
          #use finish_staged("finish_inside", "(thread + ${item * threads}u)")
        #end
        at += ${items * threads}u;
      }
    #end
    for (; at < ${quads}u; at += ${threads}u) {
      #use finish_staged("finish", "at")
    }
  }
#end
