// Many rows, as two products like matmul's.
#include "kernels/attention/gpu/common.wgsl"
#let widest = value_quads
#include "kernels/attention/gpu/slabs.wgsl"

// Turns the scores into weights, relative to each row's greatest so far. The slab carries the peaks.
#macro weigh()
  #for r in row_blocks
    #use take_rows("first_row + own_row + ${block_step * r}u")
    var own_peak${r} = peak${r};
    #for c in key_blocks
      scores${r}_${c} = masked4(scores${r}_${c}, key + x + ${4 * c * across}u, ACROSS);
      own_peak${r} = max(own_peak${r}, row_peaks(scores${r}_${c}));
    #end
    slab[${r * threads}u + y * ACROSS + x] = own_peak${r};
  #end
  workgroupBarrier();
  #for r in row_blocks
    {
      let before = peak${r};
      #for i in across
        peak${r} = max(peak${r}, slab[${r * threads + i}u + y * ACROSS]);
      #end
      let kept = score_weight(before - peak${r});
      sum${r} *= kept;
      #for c in key_blocks
        let block${c} = score_weights(scores${r}_${c}, peak${r});
        sum${r} += block${c}[0] + block${c}[1] + block${c}[2] + block${c}[3];
        #for i in 4
          #let weight = "block${c}[${i}]"
          #let own = "first_row + own_row + ${block_step * r}u + LANES"
          weights[own_weights + ${r * weight_step + (4 * c + i) * across}u + x] = ${state_buffer ? "dropped(${weight}, ${own}, key + x + ${(4 * c + i) * across}u)" : weight};
        #end
      #end
      #for c in columns
        totals${r}_${c} = scale_rows(totals${r}_${c}, kept);
      #end
    }
  #end
  workgroupBarrier();
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  #use find_rows()
  #use find_blocks()
  let has_rows = first_row + own_row < P.rows;
  #use find_own_lines(1)
  #for r in row_blocks
    var peak${r} = F(NO_PEAK);
    var sum${r} = F();
  #end
  #use start_totals("totals", value_quads)

  if (begin < end) {
    #use fetch_depths(1, "begin", "0u")
  }
  for (var key = begin; key < end; key += TILE_KEYS) {
    #use multiply_depths(1)
    #use start_values(3)
    #use weigh()
    #use multiply_values("totals", 3, 1, "key + TILE_KEYS")
  }

  #for r in row_blocks
    slab[${r * threads}u + y * ACROSS + x] = sum${r};
  #end
  workgroupBarrier();
  #for r in row_blocks
    sum${r} = F();
    #for i in across
      sum${r} += slab[${r * threads + i}u + y * ACROSS];
    #end
    #for c in columns
      #for i in 4
        store(first_row + own_row + ${block_step * r + i}u, x + ${c * across}u, transpose(totals${r}_${c})[${i}], peak${r}[${i}], sum${r}[${i}]);
      #end
    #end
  #end
}
