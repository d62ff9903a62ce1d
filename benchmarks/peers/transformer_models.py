"""A transformer's operators, and a vision transformer, as ONNX models."""

import numpy as np
from extended_models import Model
from layers import Layer
from onnx_graph import OnnxGraph

OPERATORS = ("projection", "attention", "rmsnorm", "rotary", "gate")
CONTRIB = "com.microsoft"


class Transformer(OnnxGraph):
    def __init__(self) -> None:
        super().__init__(opset=23)
        self.random = np.random.default_rng(1)

    def operand(self, *shape: int) -> str:
        return self.input(self.random.uniform(-1, 1, shape).astype(np.float32))

    def factors(self, *shape: int, size: float = 1) -> str:
        return self.constant(self.random.uniform(-size, size, shape), np.float32)

    def finish(self, y: str) -> Model:
        return self.encode(y, np.float32), self.inputs

    def projection(self, layer: Layer) -> str:
        x = self.operand(layer.n * layer.h * layer.w, layer.c)
        if layer.kind == "f16":  # The runtime's F16 products are slower than its F32 ones.
            return self.node("MatMul", x, self.factors(layer.c, layer.out_c))
        bits, blocks = int(layer.kind[1]), -(-layer.c // 32)
        codes = self.constant(self.random.integers(0, 256, (layer.out_c, blocks, 4 * bits), np.uint8))
        sizes = {"K": layer.c, "N": layer.out_c, "bits": bits, "block_size": 32}
        level = 4 if layer.kind.endswith("bytes") else 0
        scales = self.factors(layer.out_c * blocks)
        return self.node("MatMulNBits", x, codes, scales, domain=CONTRIB, accuracy_level=level, **sizes)

    def attention(self, layer: Layer, standard: bool) -> str:
        """A causal mask hides nothing from one query, which stands at the last key."""
        causal, shared = layer.kind == "causal" and layer.h > 1, layer.kw if standard else layer.w
        inputs = [self.operand(layer.n, layer.h, layer.w * layer.c)]
        inputs += [self.operand(layer.n, layer.kh, shared * layer.c) for _ in "kv"]
        if standard:
            return self.node("Attention", *inputs, q_num_heads=layer.w, kv_num_heads=shared, is_causal=causal)
        return self.node("MultiHeadAttention", *inputs, domain=CONTRIB, num_heads=layer.w, unidirectional=causal)

    def operator(self, layer: Layer) -> str:
        if layer.op == "projection":
            return self.projection(layer)
        if layer.op == "attention":
            return self.attention(layer, standard=True)
        if layer.op == "rotary":
            x = self.operand(layer.n, layer.h, layer.w * layer.c)
            tables = [self.operand(layer.n, layer.h, layer.c // 2) for _ in range(2)]
            return self.node("RotaryEmbedding", x, *tables, num_heads=layer.w, interleaved=layer.kind == "neighbours")
        x = self.operand(layer.n, layer.h, layer.w, layer.c)
        if layer.op == "rmsnorm":
            return self.node("RMSNormalization", x, self.factors(layer.c))
        opened = self.node("Gelu", x) if layer.kind == "gelu" else self.node("Mul", x, self.node("Sigmoid", x))
        return self.node("Mul", opened, self.operand(layer.n, layer.h, layer.w, layer.c))


def layer_models(layer: Layer) -> dict[str, Model]:
    """By the peer's name. Attention has a second spelling, without shared heads, that may be the faster."""
    first, second = Transformer(), Transformer()
    models = {"ONNX Runtime": first.finish(first.operator(layer))}
    if layer.op == "attention":
        models["ONNX Runtime's own operator"] = second.finish(second.attention(layer, standard=False))
    return models


def vision_transformer(side: int, fused: bool) -> Model:
    """DINOv2-small's shapes, as PyTorch exports them, or with the runtime's own operator for attention."""
    net, width, heads, tokens = Transformer(), 384, 6, (side // 14) ** 2 + 1
    node, constant = net.node, net.constant

    def linear(x: str, inputs: int, outputs: int) -> str:
        return node("Add", node("MatMul", x, net.factors(inputs, outputs, size=inputs**-0.5)), net.factors(outputs))

    def norm(x: str) -> str:
        return node("LayerNormalization", x, net.factors(width), net.factors(width))

    def attend(x: str) -> str:
        parts = [linear(x, width, width) for _ in "qkv"]
        if fused:
            return node("MultiHeadAttention", *parts, domain=CONTRIB, num_heads=heads)
        parts = [node("Reshape", part, constant([1, tokens, heads, -1])) for part in parts]
        orders = (0, 2, 1, 3), (0, 2, 3, 1), (0, 2, 1, 3)
        q, k, v = (node("Transpose", part, perm=order) for part, order in zip(parts, orders))
        weights = node("Softmax", node("Mul", node("MatMul", q, k), constant(0.125, np.float32)))
        return node("Reshape", node("Transpose", node("MatMul", weights, v), perm=orders[0]), constant([1, tokens, -1]))

    x = node("Conv", net.operand(1, 3, side, side), net.factors(width, 3, 14, 14, size=0.05), strides=[14, 14])
    x = node("Transpose", node("Reshape", x, constant([1, width, -1])), perm=[0, 2, 1])
    x = node("Add", node("Concat", net.factors(1, 1, width), x, axis=1), net.factors(1, tokens, width))
    for _ in range(12):
        x = node("Add", x, linear(attend(norm(x)), width, width))
        x = node("Add", x, linear(node("Gelu", linear(norm(x), width, 4 * width)), 4 * width, width))
    return net.finish(norm(x))
