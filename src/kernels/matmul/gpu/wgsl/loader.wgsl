// The loader: a workgroup brings a slab of each operand, `tile_k` deep, into workgroup memory. It needs
// `first0` and `first1`, the tile's first lines, and `loaders`, the threads that share a slab. The inner product
// decides how a slab is laid out and what type it has, through its macros `place` and `put`.

// Shares a slab's items out among the threads. Neighbouring threads read neighbouring memory.
// Threads that are left over fetch the last item again: after a branch, the others would wait for their loads at once.
#macro for_each_item(side, step)
  #let quads = (side ? tile_n : tile_m) / 4
  #let ks = tile_k / (k_vectors(side) ? 4 : 1)
  #let items = in_runs(side) ? ks * quads / 2 : in_octets(side) ? tile_k * quads / 2 : ks * quads
  #let rounds = ceil_div(items, loaders)
  #let is_ragged = items % loaders != 0
  #for item in rounds
    #let n = "${side}_${item}"
    #if step == PREPARE
      // If half the threads are enough for each operand, they take one each.
      let turn${n} = ${side && is_ragged ? "(thread + ${loaders / 2}u)" : "thread"} % ${loaders}u + ${item * loaders}u;
      let item${n} = ${is_ragged ? "min(turn${n}, ${items - 1}u)" : "turn${n}"};
      #if in_runs(side)
        #use run_item(side, item, step)
      #elif in_octets(side)
        #use octet_item(side, step)
      #else
        #use prepare_item(side, item)
      #end
    #else
      ${is_ragged && item == rounds - 1 && step == DELIVER ? "if (turn${n} < ${items}u) " : ""}{
        #if in_runs(side)
          #use run_item(side, item, step)
        #elif in_octets(side)
          #use octet_item(side, step)
        #elif step == FETCH
          #use read(side, item, "slab_k + k${n}")
        #else
          #use deliver_item(side, item)
        #end
      }
    #end
  #end
#end

#macro prepare_item(side, item)
  #if along_k(side)
    let k${n} = item${n} % ${ks}u * ${tile_k / ks}u; let quad${n} = item${n} / ${ks}u;
  #else
    let k${n} = item${n} / ${quads}u; let quad${n} = item${n} % ${quads}u;
  #end
  #use place(side, item, "k${n}", "quad${n}")
  let first${n} = first${side} + quad${n} * 4u;
  #use locate(side, item, "first${n}")
#end

// Gives the inner product `part0`, and with k_vectors(side) three more, with zeros past the end of k.
#macro deliver_item(side, item)
  #for part in k_vectors(side) ? 4 : 1
    #if whole_steps
      #use evaluate(side, item, part, "part${part}")
    #else
      #use evaluate(side, item, part, "value${part}")
      #let inside = k_vectors(side) ? "slab_k + k${n} + LANES < U(P.inner)" : "slab_k + k${n} < P.inner"
      let part${part} = select(V(), value${part}, ${inside});
    #end
  #end
  #use put(side, item)
#end

#let PREPARE = 0
#let FETCH = 1
#let DELIVER = 2

#macro prepare_loader()
  #for side in 2
    #use for_each_item(side, PREPARE)
  #end
#end

// FETCH starts to load into registers the slabs from `k` on, and DELIVER moves them on from there.
#macro load_slabs(step, k)
  {
    let slab_k = ${k};
    #for side in 2
      #use for_each_item(side, step)
    #end
  }
#end
