"""The operators of LiteRT that lathe::Model runs. The tests hold this list against the library."""

DETECTION = "TFLite_Detection_PostProcess"

# In 8 bits, Lathe gives LiteRT's bytes for these, so a checksum is enough. Any other layer's output is stored.
SAME_BYTES = {
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "BATCH_MATMUL"),
    *("ADD", "SUB", "SQUARED_DIFFERENCE", "PRELU", "MINIMUM", "MAXIMUM"),
    *("AVERAGE_POOL_2D", "MAX_POOL_2D", "REDUCE_MIN", "REDUCE_MAX"),
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "PAD", "PADV2", "MIRROR_PAD"),
    *("DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "RESIZE_NEAREST_NEIGHBOR", "SPLIT", "SPLIT_V", "UNPACK"),
    *("TRANSPOSE", "SLICE", "STRIDED_SLICE", "REVERSE_V2", "TILE", "BROADCAST_TO", "PACK"),
    *("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND", "GATHER", "GATHER_ND", "EMBEDDING_LOOKUP", "SELECT", "SELECT_V2"),
}

KNOWN = SAME_BYTES | {
    *("FULLY_CONNECTED", "L2_POOL_2D", "RESIZE_BILINEAR", "SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION"),
    *("MEAN", "SUM", "REDUCE_PROD", "ARG_MAX", "ARG_MIN", "CUMSUM", "TOPK_V2", DETECTION),
    *("MUL", "DIV", "ADD_N", "POW", "FLOOR_DIV", "FLOOR_MOD", "CAST", "QUANTIZE", "DEQUANTIZE"),
    *("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "LEAKY_RELU", "ELU", "GELU", "LOGISTIC", "TANH", "HARD_SWISH"),
    *("ABS", "NEG", "EXP", "LOG", "SQUARE", "SQRT", "RSQRT", "SIN", "COS", "FLOOR", "CEIL", "ROUND", "SIGN"),
    *("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"),
    *("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT", "CONCATENATION", "SCATTER_ND"),
}
