// A thread works out `unroll` vectors, which share their taps. A vector is 4 channels of a pixel,
// or `along_rows` 4 pixels of a channel. P.cols threads cover a row, and P.rows the channels.
#include "wgsl/emit/prelude.wgsl"
${buffers}
#let channels_each = along_rows ? 1 : 4

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  let item = group * ${threads}u + thread;
  if (group >= P.end_group || item >= P.results) { return; }
  let line = item / P.cols;
  let column = (item - line * P.cols) * ${along_rows ? 4 : 1}u;
  let plane = line / P.n2;
  let y = line - plane * P.n2;
  let c0 = plane / P.rows;
  let first_channel = (plane - c0 * P.rows) * ${unroll * channels_each}u;
  let x = ${along_rows ? "min(column + LANES, U(P.n3 - 1u))" : "U(column)"};

  // At position 1, an offset is a stride.
  let c1 = 1u;
  let c4 = 1u;
  let c5 = 1u;
  let channel_stride = 0u${offset(1, 1, 2)};
  let y_stride = 0u${offset(1, 4, 5)};
  let x_stride = 0u${offset(1, 5, 6)};
  let top = ${table_y ? "read${table_y}(y)" : "y"};
  let left = ${table_x ? "read${table_x}_each(x)" : "x"};
  let corner = P.a1${offset(1, 0, 1)} + top * y_stride + left * x_stride;
  #for u in unroll
    let channel_${u} = first_channel + ${u * channels_each}u;
    let start_${u} = corner + min(channel_${u} + ${along_rows ? "U()" : "LANES"}, U(P.n1 - 1u)) * channel_stride;
    var sum_${u} = F();
  #end

  for (var i = 0u; i < ${taps_y ? "${taps_y}u" : "P.n6"}; i++) {
    let weight_y = ${table_y ? "bitcast<f32>(read${table_y}((i + 1u) * P.n2 + y))" : "1.0"};
    for (var j = 0u; j < ${taps_x ? "${taps_x}u" : "P.n7"}; j++) {
      let weight = weight_y * ${table_x ? "bitcast<F>(read${table_x}_each((j + 1u) * P.n3 + x))" : "F(1.0)"};
      let tap = i * y_stride + j * x_stride;
      #for u in unroll
        let raw_${u} = select(read1_each(start_${u} + tap), U(), weight == F());
        sum_${u} += weight * F(${decoded(1, "raw_${u}")});
      #end
    }
  }

  #for u in unroll
    if (channel_${u} < P.n1) {
      let value = ${to_bytes ? "U(clamp(round(sum_${u}), F(), F(255.0)))" : "sum_${u}"};
      let raw = ${encoded_value};
      let at = ((c0 * P.n1 + channel_${u}) * P.n2 + y) * P.n3 + column;
      #if stores_vectors
        write4(at, raw);
      #else
        #for lane in 4
          #if along_rows
            if (column + ${lane}u < P.n3) { write(at + ${lane}u, raw[${lane}]); }
          #else
            if (channel_${u} + ${lane}u < P.n1) { write(at + ${lane}u * P.n2 * P.n3, raw[${lane}]); }
          #end
        #end
      #end
    }
  #end
}
