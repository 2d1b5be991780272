// The loader's items for an operand in a block format, on matrix units. An item is a whole run of one
// line, so that its scale and its codes are each fetched once.
#macro run_item(side, item, step)
  #let b = buffer_of(side)
  #let a = access_of(side)
  #let per_line = tile_k / 32
  #if step == PREPARE
    let k${n} = item${n} % ${per_line}u * 32u;
    let to${n} = item${n} / ${per_line}u * ${slab_pitch(side)}u + k${n} / 4u;
    let first_run${n} = (batch${a}(batch) + line${a}(first${side} + item${n} / ${per_line}u)) / 32u;
    var packed${n}: Packed;
  #else
    let run = first_run${n} + ${whole_steps ? "(slab_k + k${n})" : "min(slab_k + k${n}, P.inner - 32u)"} / 32u;
    #if step == FETCH
      packed${n} = fetch${b}(run / 32u * GROUP${b}, run % 32u);
    #else
      #let scales = "scales${b}(packed${n}, run % 32u)"
      let scales = ${whole_steps ? scales : "select(F(), ${scales}, slab_k + k${n} < P.inner)"};
      #for half in 2
        let codes${half} = codes${b}(packed${n}, ${half}u);
        #for quad in 4
          slab${side}[half${side} + to${n} + ${half * 4 + quad}u] = weights${side}(codes${half}[${quad}], scales[${half}], scales[${2 + half}]);
        #end
      #end
    #end
  #end
#end

#for side in 2
  #if in_runs(side)
    #let b = buffer_of(side)
    fn weights${side}(codes: u32, scale: f32, bias: f32) -> H {
      #if has_half_scales(side) && converts_halves
        // A code is set into the mantissa of 1024. The one product then rounds as the weight would.
        let pairs = (vec2u(codes, codes >> 8u) & vec2u(0x00ff00ffu)) | vec2u(0x64006400u);
        return ((bitcast<H>(pairs) - H(f16(1024 + ZERO${b}))) * f16(scale)).xzyw;
      #else
        let scaled = unpack_codes(codes, 8u, 0u, f32(ZERO${b})) * scale;
        return to_halves(select(scaled, scaled + bias, HAS_BIAS${b}));
      #end
    }
  #end
#end
