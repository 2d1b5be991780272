"""Small ONNX models, each from a line of nodes. The numbers are those of onnx.proto's fields.

A node is `Op INPUT... name=value...`, and `Op*3` has three outputs. An input is f(2,3) for a graph
input, F(2,3) for a weight, E(2,3) for one in external data, a literal, `_` for the last node's
first output, or `-` for none. The letters f, h, i, l, u, c and b are the types in TYPES.
"""

import ast
import math
import re
import struct

TYPES = {"f": (1, "f"), "u": (2, "B"), "c": (3, "b"), "i": (6, "i"), "l": (7, "q"), "b": (9, "?")}
TYPES |= {"h": (10, "e"), "e": TYPES["f"]}
END = 2**63 - 1

MODELS = f"""
Add f(n,3) F(3); Mul _ 2.0; Relu _; Sub _ E(2,1); Div _ f(); Pow _ 2
Abs i(4); Neg _; Mod _ I(4) fmod=0; Cast _ to=1; Erf _; Round _; IsNaN _; Not _
Greater f(2,1) f(3); Where _ 1.0 F(2,3); Clip _ - 6.0; Max _ f(3) F(1); Sum _ _ _
Shape f(n,m,4) start=1; Gather _ 0; Unsqueeze _ [0]; Concat _ [-1] axis=0; Reshape f(2,4) _
Slice f(4,5) [1,-1] [{END},{-END - 1}] [0,1] [2,-1]; Transpose _ perm=[1,0]; Flatten _ axis=1
Expand f(1,3) [2,1,3]; Tile _ [1,2,1]; Squeeze _; Size _; Range 0 _ 5
ConstantOfShape l(2); Trilu _ 1 upper=0; EyeLike _ k=1; CastLike _ h()
Split*2 f(2,5) [2,3] axis=1; Pad _ [0,1,1,2] mode='reflect'; Pad _ [0,-1,1,0] 3.0
ReduceSum f(2,3,4) [0,-1] keepdims=0; ReduceLogSumExp _; ArgMax _ select_last_index=1
CumSum f(2,3) 1 reverse=1; TopK*2 _ [2] largest=0; Softmax _ axis=0; Hardmax _
Gemm f(2,3) F(4,3) F(4) transB=1 alpha=0.5; MatMul _ F(2,4,2); Einsum _ f(2,2) equation='...j,jk'
GatherElements f(3,3) l(3,3); GatherND _ L(2,1); ScatterND _ L(1,1) f(1,3) reduction='add'
ScatterElements f(3,3) l(1,3) F(1,3) axis=1; Compress _ b(3) axis=0; NonZero _; Unique*4 _
OneHot l(3) 4 [0.0,1.0]; ReverseSequence _ [1,2,3,1]
Conv f(1,2,5,5) F(4,1,3,3) F(4) group=2 pads=[1,0,1,0] strides=[2,1]; PRelu _ F(4,1,1)
ConvTranspose f(1,2,3) F(2,2,3) strides=[2] output_padding=[1] auto_pad='SAME_UPPER'
MaxPool*2 f(1,1,5,5) kernel_shape=[2,2] dilations=[2,1] ceil_mode=1; GlobalAveragePool _
AveragePool f(1,2,4) kernel_shape=[3] pads=[1,1]; LpPool _ kernel_shape=[2]; LpNormalization _
BatchNormalization f(2,2,3) F(2) F(2) F(2) F(2); InstanceNormalization _ F(2) F(2); Dropout _
LayerNormalization*3 f(2,4) F(4) F(4); RMSNormalization _ F(4); Gelu _ approximate='tanh'
GroupNormalization f(1,4,2,2) F(4) F(4) num_groups=2; LRN _ size=3; DepthToSpace _ blocksize=2
Resize f(1,1,3,3) - [1.0,1.0,2.0,0.7] mode='cubic' antialias=1; Resize _ - - [1,1,2,5]
GridSample f(1,1,3,3) f(1,2,2,2) padding_mode='border'; RoiAlign _ F(2,4) [0,0] output_width=2
NonMaxSuppression f(1,4,4) f(1,2,4) [3] [0.5] [0.1]
LSTM*3 f(3,1,2) F(2,8,2) F(2,8,2) F(2,16) i(1) hidden_size=2 direction='bidirectional'
GRU*2 f(2,1,2) F(1,6,2) F(1,6,2) hidden_size=2 linear_before_reset=1
RNN*2 f(2,1,2) F(1,2,2) F(1,2,2) hidden_size=2 activations=['Relu'] clip=1.0
DFT f(1,6,1) 5 1 onesided=1; DFT _ inverse=1
HannWindow 4; STFT f(1,12,1) 2 _
Attention*3 f(1,2,3,4) f(1,1,3,4) f(1,1,3,4) b(3,5) f(1,1,2,4) f(1,1,2,4) is_causal=1
RotaryEmbedding f(1,2,3,4) F(5,2) F(5,2) l(1,3) interleaved=1
MatMul f(1,3,4) f(1,4,3); Div _ 2.0; Add _ F(3,3); Softmax _; MatMul _ f(1,3,4)
QuantizeLinear f(2,4) F(2) U(2) axis=0; DequantizeLinear _ F(2,2) axis=1 block_size=2
DynamicQuantizeLinear*3 f(2,4); MatMulInteger _ C(4,3) U() C(3)
QLinearConv u(1,1,3,3) 0.5 U() C(2,1,2,2) F(2) C(2) 0.5 U() I(2); ConvInteger _ U(1,2,1,1)
QLinearMatMul u(2,3) 0.5 U() U(3,2) 0.5 U() 2.0 U()
com.microsoft.MatMulNBits f(1,16) U(2,1,8) F(2) K=16 N=2 bits=4 block_size=16
com.microsoft.MultiHeadAttention f(1,2,4) f(1,3,4) f(1,3,4) num_heads=2
com.microsoft.Attention f(1,2,4) F(4,12) F(12) i(1) num_heads=2; com.microsoft.FastGelu _ F(4)
com.microsoft.GroupQueryAttention*3 f(1,2,32) - - - - i(1) I() num_heads=2 kv_num_heads=1
com.microsoft.SkipLayerNormalization f(1,2,4) f(1,2,4) F(4); com.microsoft.FusedMatMul _ F(4,2)
SequenceConstruct f(2) F(2); SequenceInsert _ F(2) 0; ConcatFromSequence _ axis=0 new_axis=1
SplitToSequence f(4,2) 2; SequenceAt _ -1; RandomNormalLike _ seed=1.0
Neg f(2); If b() then_branch=BRANCH else_branch=BRANCH
Loop*2 l() True f(2) body=LOOP
Scan*2 F(2) f(3,2) num_scan_inputs=1 body=SCAN
local.Twice f(2); local.Twice _
"""


def varint(n):
    n %= 2**64
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def field(number, *values):
    """The field once for each value."""

    def one(value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        if isinstance(value, float):
            return varint(number << 3 | 5) + struct.pack("<f", value)
        data = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(data)) + data

    return b"".join(map(one, values))


def node(op, inputs, outputs, attributes=b""):
    domain, _, name = op.rpartition(".")
    return field(1, *inputs) + field(2, *outputs) + field(4, name) + attributes + field(7, domain)


def port(name, letter="f", shape=None):
    sizes = [field(2 if isinstance(size, str) else 1, size) for size in shape or ()]
    stated = b"" if shape is None else field(2, field(1, *sizes))
    return field(1, name) + field(2, field(1, field(1, TYPES[letter][0]) + stated))


def body(nodes, inputs, outputs):
    """A subgraph. A name's first letter is its type."""
    taken, given = ([port(name, name[0]) for name in names] for names in (inputs, outputs))
    return field(1, *nodes) + field(11, *taken) + field(12, *given)


STEP = [node("Add", ["f", "f"], ["f2"]), node("Neg", ["f2"], ["f3"])]
BODIES = {
    "BRANCH": body([node("Abs", ["y0.0"], ["f"])], [], ["f"]),
    "LOOP": body([*STEP, node("Identity", ["b"], ["b2"])], ["l", "b", "f"], ["b2", "f2", "f3"]),
    "SCAN": body(STEP, ["f0", "f"], ["f2", "f3"]),
}
OPSETS = [field(1, name) + field(2, 1) for name in ("com.microsoft", "local")]
TWICE = field(1, "Twice") + field(4, "f") + field(5, "f3") + field(7, *STEP)
TWICE += field(9, field(2, 17)) + field(10, "local")


def attribute(name, text):
    if text in BODIES:
        return field(5, field(1, name) + field(6, BODIES[text]) + field(20, 5))
    value = ast.literal_eval(text)
    items = value if isinstance(value, list) else [value]
    kind = [float, int, str].index(type(items[0])) + 1 + 5 * isinstance(value, list)
    return field(5, field(1, name) + field(kind + 1, *items) + field(20, kind))


def tensor(name, letter, shape, values):
    code, packing = TYPES[letter]
    if letter == "e":
        data = field(13, field(1, "location") + field(2, "data/w.bin")) + field(14, 1)
        data += field(13, field(1, "length") + field(2, str(4 * len(values))))
    elif letter == "l" and len(values) > 1:
        data = field(7, b"".join(map(varint, values)))
    else:
        data = field(9, struct.pack(f"<{len(values)}{packing}", *values))
    return field(5, field(1, *shape) + field(2, code) + field(8, name) + data)


def declare(name, text):
    """What the graph needs for one of a node's inputs."""
    if typed := re.fullmatch(r"(\w)\((.*)\)", text):
        shape = [int(size) if size.isdigit() else size for size in typed[2].split(",") if size]
        if typed[1].islower():
            return field(11, port(name, typed[1], shape))
        return tensor(name, typed[1].lower(), shape, [(i + 1) % 3 for i in range(math.prod(shape))])
    value = ast.literal_eval(text)
    shape, items = ([len(value)], value) if isinstance(value, list) else ([], [value])
    return tensor(name, {float: "f", int: "l", bool: "b"}[type(items[0])], shape, items)


def model(line):
    graph, last = b"", ""
    for at, text in enumerate(line.split("; ")):
        op, *words = text.split()
        op, _, count = op.partition("*")
        given = [word for word in words if "=" not in word]
        inputs = [{"_": last, "-": ""}.get(word, f"x{at}.{i}") for i, word in enumerate(given)]
        outputs = [f"y{at}.{i}" for i in range(int(count or 1))]
        attributes = b"".join(attribute(*word.split("=")) for word in words if "=" in word)
        graph += field(1, node(op, inputs, outputs, attributes))
        graph += b"".join(
            declare(*pair) for pair in zip(inputs, given, strict=True) if pair[1] not in "_-"
        )
        last = outputs[0]
    graph += field(12, *(field(1, name) for name in outputs))
    functions = field(25, TWICE) if "Twice" in line else b""
    return field(1, 10) + field(7, graph) + field(8, field(2, 23), *OPSETS) + functions


def onnx_seeds():
    return map(model, MODELS.strip().splitlines())
