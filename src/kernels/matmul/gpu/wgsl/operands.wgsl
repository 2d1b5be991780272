// Where a product's operands lie, and what they are. Side 0 is the first operand, whose lines are the
// result's rows; the lines of side 1 are its columns. A quad is 4 lines, most often neighbours.
alias T = ${sum_type};
alias V = ${subgroups ? "H" : "T"}; // of the operands

#for side in 2
  // An access's address is the sum of a part for the batch, one for the line and one for k. Numbers
  // past the end give the last position, or the last vector, so that edge tiles need no branches.
  #for a in accesses(side)
    fn batch${a}(i: u32) -> u32 {
      ${positions(OUTER, "i")}
      return P.a${a}${offset(a, 0, first_dim(ROW))};
    }
    fn line${a}(i: u32) -> u32 {
      #if side == 0
        let at = min(i, (P.rows - 1u)${reach(a) == VECTOR && !k_vectors(side) ? " & ~3u" : ""});
        ${positions(ROW, "at")}
        return 0u${offset(a, first_dim(ROW), first_dim(COL))};
      #else
        let quad = min(i, P.cols - 1u) / 4u;
        ${positions(COL, "quad", 1)}
        let start = 0u${offset(a, first_dim(COL), lane_first)};
        var rest = min(c${lane_dim} + i % 4u * ${lane_gap}u, ${lane_extent} - 1u);
        {
          #for back in lane_dim - lane_first
            #let d = lane_dim - back
            let c${d} = rest % P.n${d};
            rest /= P.n${d};
          #end
          let c${lane_first} = rest;
          return start${offset(a, lane_first, lane_dim + 1)};
        }
      #end
    }
    #if side && whole_quads
      fn across${a}(start: u32) -> U {
        let c${lane_dim} = LANES;
        return U(start)${offset(a, lane_dim, lane_dim + 1)};
      }
    #end
    fn depth${a}(i: u32) -> u32 {
      #let last = "(P.inner - 1u)${reach(a) == VECTOR && k_vectors(side) ? " & ~3u" : ""}"
      let at = ${whole_steps ? "i" : "min(i, ${last})"};
      #if whole_lines(side)
        return at;
      #else
        ${positions(INNER, "at")}
        return 0u${offset(a, first_dim(INNER), dims)};
      #end
    }
  #end

  // The operand's value, from the raw elements of each of its loads.
  fn operand${side}(
    #for i in loads(side)
      raw${i}: U,
    #end
  ) -> V {
    ${operand_program(side)}
  }
#end

// The macros below handle one item: a vector across a quad at one k, or with k_vectors(side) a
// vector along k for each of the quad's lines. Those vectors are its parts.

// Declares where the quad from `line` starts.
#macro locate(side, item, line)
  #for a in accesses(side)
    #if k_vectors(side) || (reach(a) == EACH && !(side && whole_quads))
      let from${a}_${item} = batch${a}(batch) + U(line${a}(${line}), line${a}(${line} + 1u), line${a}(${line} + 2u), line${a}(${line} + 3u));
    #else
      let from${a}_${item} = batch${a}(batch) + line${a}(${line});
    #end
  #end
  #for part in k_vectors(side) ? 4 : 1
    #for i in loads(side)
      var raw${i}_${item}_${part}: U;
      #if in_words(i)
        var odd${i}_${item}_${part}: u32;
      #end
    #end
  #end
#end

// Starts the loads of the item at `k`. Nothing waits for them until `evaluate`.
#macro read(side, item, k)
  #for part in k_vectors(side) ? 4 : 1
    {
      #for a in accesses(side)
        #let from = "from${a}_${item}${k_vectors(side) ? "[${part}]" : ""}"
        #if k_vectors(side) && reach(a) == EACH
          let at${a} = ${from} + U(depth${a}(${k}), depth${a}(${k} + 1u), depth${a}(${k} + 2u), depth${a}(${k} + 3u));
        #elif reach(a) == EACH && side && whole_quads
          let at${a} = across${a}(${from} + depth${a}(${k}));
        #else
          let at${a} = ${from} + depth${a}(${k});
        #end
      #end
      #for i in loads(side)
        raw${i}_${item}_${part} = ${raw_load(i)};
        #if in_words(i)
          odd${i}_${item}_${part} = odd_lanes(at${load_access(i)});
        #end
      #end
    }
  #end
#end

// Declares `name`: the value of one part of what `read` gave.
#macro evaluate(side, item, part, name)
  let ${name} = operand${side}(
    #for i in loads(side)
      #let raw = "raw${i}_${item}_${part}"
      ${in_words(i) ? "pick_halves(${raw}, odd${i}_${item}_${part})" : raw},
    #end
  );
#end
