"""The runtimes that take whole models, each ready to be called. A runtime is imported only if it is used."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Loaded:
    run: Callable[[], object]
    result: Callable[[], Array]  # The first output of the last run.


def on_litert(model: bytes, inputs: list[Array], threads: int = 1) -> Loaded:
    """With its default delegate, XNNPACK."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=model, num_threads=threads)
    interpreter.allocate_tensors()
    for detail, values in zip(interpreter.get_input_details(), inputs):
        interpreter.set_tensor(detail["index"], values)
    return Loaded(interpreter.invoke, lambda: interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))


def on_onnx_runtime(model: bytes, inputs: list[Array], threads: int = 1) -> Loaded:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    runtime = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feeds = {port.name: values for port, values in zip(runtime.get_inputs(), inputs)}
    y: Array = runtime.run(None, feeds)[0]
    binding = runtime.io_binding()
    for name, values in feeds.items():
        binding.bind_cpu_input(name, values)
    binding.bind_output(runtime.get_outputs()[0].name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)
    return Loaded(lambda: runtime.run_with_iobinding(binding), lambda: y)


@cache
def openvino_core() -> Any:
    import openvino

    return openvino.Core()


def openvino_has_bf16() -> bool:
    return "BF16" in openvino_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def on_openvino(model: bytes, inputs: list[Array], threads: int = 1, precision: str = "f32") -> Loaded:
    import openvino

    config = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
    request = openvino_core().compile_model(openvino_core().read_model(model), "CPU", config).create_infer_request()
    for index, values in enumerate(inputs):
        request.set_input_tensor(index, openvino.Tensor(values))
    return Loaded(lambda: request.infer(share_outputs=True), lambda: request.get_output_tensor(0).data)
