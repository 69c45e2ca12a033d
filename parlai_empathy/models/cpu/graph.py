"""Write a small ONNX graph, and run it with ONNX Runtime."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

#: ONNX Runtime's own operators, which the standard of `_OPSET` lacks.
_RUNTIME_OPERATORS = ("FusedMatMul", "Gelu", "MatMulIntegerToFloat")
_RUNTIME_DOMAIN = "com.microsoft"
_OPSET, _IR_VERSION = 17, 8


class Graph:
    """Operators in the order in which they run. A value is known by its name."""

    def __init__(self, **inputs: type[np.generic]) -> None:
        """Each keyword is the name of an input, and gives its type."""
        self._inputs = inputs
        self._nodes: list[tuple[str, list[str], str, dict[str, Any]]] = []
        self._constants: dict[str, np.ndarray] = {}

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Append an operator, and name its output. An input that is no name is a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append((operator, names, output, attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._constants)}"
        is_tensor = isinstance(value, Tensor)
        self._constants[name] = value.detach().numpy() if is_tensor else np.asarray(value)
        return name

    def function(self, output: str) -> Callable[..., np.ndarray]:
        """Compile the graph. A call runs on the caller's thread, and several may run at once."""
        # Its official builds would otherwise send usage events to Microsoft.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # The graph is fused as it is written, and nearly every call has a new shape.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False
        options.enable_cpu_mem_arena = False  # Each graph would keep an arena of its own.
        session = onnxruntime.InferenceSession(
            self._serialised(output), options, providers=["CPUExecutionProvider"]
        )
        return lambda **inputs: session.run(None, inputs)[0]

    def _serialised(self, output: str) -> bytes:
        from onnx import helper, numpy_helper

        def declared(name: str, kind: type[np.generic]) -> Any:
            element_type = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
            return helper.make_tensor_value_info(name, element_type, None)

        nodes = []
        for operator, inputs, name, attributes in self._nodes:
            domain = _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
            nodes.append(helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        graph = helper.make_graph(
            nodes,
            "parlai_empathy",
            [declared(name, kind) for name, kind in self._inputs.items()],
            [declared(output, np.float32)],
            [numpy_helper.from_array(value, name) for name, value in self._constants.items()],
        )
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=opsets)
        return bytes(model.SerializeToString())
