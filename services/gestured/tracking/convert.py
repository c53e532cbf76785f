"""MediaPipe's two TFLite networks as ONNX graphs that take batches of RGB bytes."""

from typing import Any

import numpy as np
import onnx
import tflite
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from gestured.repository import INPUT, IR_VERSION, OPSET, OUTPUT
from gestured.stages import LANDMARK_SIDE, PALM_CANDIDATES, PALM_SIDE

ANCHOR_GRIDS = ((8, 2), (16, 6))
"""A cell's side in pixels, and the anchors in each cell."""
_TYPES = {
    tflite.TensorType.FLOAT32: "<f4",
    tflite.TensorType.FLOAT16: "<f2",
    tflite.TensorType.INT32: "<i4",
}
_CHANNELS_FIRST, _CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def _options(operator: Any, kind: Any) -> Any:
    table, options = operator.BuiltinOptions(), kind()
    options.Init(table.Bytes, table.Pos)
    return options


class _Translation:
    """One network's operators. TFLite's maps have channels last; here they come first."""

    def __init__(self, flatbuffer: bytes, side: int) -> None:
        self._model = tflite.Model.GetRootAs(flatbuffer)
        self._graph = graph = self._model.Subgraphs(0)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._weights: dict[int, NDArray[Any]] = {}
        self.side = side
        pixels = self.node("Transpose", INPUT, perm=_CHANNELS_FIRST)
        pixels = self.node("Cast", pixels, to=TensorProto.FLOAT)
        self._values = {graph.Inputs(0): self.node("Mul", pixels, np.float32(1 / 255))}
        for operator in map(graph.Operators, range(graph.OperatorsLength())):
            code = self._model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
            given, made = operator.InputsAsNumpy().tolist(), operator.Outputs(0)
            if code == tflite.BuiltinOperator.DEQUANTIZE:
                self._weights[made] = self._weight(given[0]).astype(np.float32)
            else:
                self._values[made] = self._translate(tflite.opcode2name(code), operator, given)
        self.outputs = [self._values[index] for index in graph.OutputsAsNumpy()]

    def _shape(self, index: int) -> list[int]:
        return list(map(int, self._graph.Tensors(index).ShapeAsNumpy()))

    def _weight(self, index: int) -> NDArray[Any]:
        if index in self._weights:
            return self._weights[index]
        tensor = self._graph.Tensors(index)
        data = self._model.Buffers(tensor.Buffer()).DataAsNumpy()
        return np.frombuffer(data, _TYPES[tensor.Type()]).reshape(self._shape(index))

    def node(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add a node, and return its first output. Inputs that are not names are constants."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                name = f"constant_{len(self._constants)}"
                self._constants.append(numpy_helper.from_array(np.asarray(value), name))
                value = name
            names.append(value)
        name = f"{kind}_{len(self._nodes)}"
        outputs = [name, f"{name}_indices"] if kind == "TopK" else [name]
        self._nodes.append(helper.make_node(kind, names, outputs, name, **attributes))
        return name

    def _activate(self, value: str, options: Any) -> str:
        match options.FusedActivationFunction():
            case tflite.ActivationFunctionType.RELU6:
                return self.node("Clip", value, np.float32(0), np.float32(6))
            case tflite.ActivationFunctionType.RELU:
                return self.node("Relu", value)
        return value

    def _window(self, operator: Any, options: Any, kernel: tuple[int, ...]) -> dict[str, Any]:
        """TensorFlow's "same" padding puts the odd pixel at the end."""
        strides = options.StrideH(), options.StrideW()
        given, made = self._shape(operator.Inputs(0))[1:3], self._shape(operator.Outputs(0))[1:3]
        spare = np.maximum(0, (np.array(made) - 1) * strides + kernel - given)
        pads = np.concatenate([spare // 2, spare - spare // 2]).tolist()
        return {"kernel_shape": kernel, "strides": strides, "pads": pads}

    def _translate(self, kind: str, operator: Any, given: list[int]) -> str:
        x, shape = self._values[given[0]], self._shape(operator.Outputs(0))
        match kind:
            case "CONV_2D" | "DEPTHWISE_CONV_2D":
                kernel, bias = map(self._weight, given[1:])
                if kind == "CONV_2D":
                    options, groups = _options(operator, tflite.Conv2DOptions), 1
                    kernel = kernel.transpose(_CHANNELS_FIRST)
                else:
                    options, groups = _options(operator, tflite.DepthwiseConv2DOptions), shape[3]
                    kernel = kernel.transpose(3, 0, 1, 2)
                window = self._window(operator, options, kernel.shape[2:])
                made = self.node("Conv", x, kernel, bias, group=groups, **window)
                return self._activate(made, options)
            case "MAX_POOL_2D":
                options = _options(operator, tflite.Pool2DOptions)
                size = options.FilterHeight(), options.FilterWidth()
                return self.node("MaxPool", x, **self._window(operator, options, size))
            case "ADD":
                made = self.node("Add", x, self._values[given[1]])
                return self._activate(made, _options(operator, tflite.AddOptions))
            case "PRELU":
                # As convolutions, this and padding keep ONNX Runtime in its fast memory layout.
                slope, depth = self._weight(given[1]).reshape(-1, 1, 1, 1), shape[3]
                bent = self.node("Conv", self.node("Relu", x), 1 - slope, group=depth)
                return self.node("Add", self.node("Conv", x, slope, group=depth), bent)
            case "PAD":
                copy = np.eye(shape[3], self._shape(given[0])[3], dtype=np.float32)
                return self.node("Conv", x, copy[..., None, None])
            case "RESIZE_BILINEAR":
                scale = shape[1] / self._shape(given[0])[1]
                scales = np.array([1, 1, scale, scale], np.float32)
                return self.node("Resize", x, "", scales, mode="linear")
            case "RESHAPE":
                x = self.node("Transpose", x, perm=_CHANNELS_LAST)
                return self.node("Reshape", x, np.array([0, -1, shape[2]], np.int64))
            case "CONCATENATION":
                return self.node("Concat", *(self._values[index] for index in given), axis=1)
            case "MEAN":
                return self.node("Flatten", self.node("GlobalAveragePool", x))
            case "FULLY_CONNECTED":
                return self.node("Gemm", x, *map(self._weight, given[1:]), transB=1)
            case "LOGISTIC":
                return self.node("Sigmoid", x)
        raise NotImplementedError(f"TFLite's {kind}")

    def finish(self, value: str, *shape: int) -> bytes:
        self._nodes.append(helper.make_node("Identity", [value], [OUTPUT]))
        picture = "batch", self.side, self.side, 3
        graph = helper.make_graph(
            self._nodes,
            "mediapipe_hands",
            [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, picture)],
            [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ("batch", *shape))],
            self._constants,
        )
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return bytes(model.SerializeToString())


def palms(flatbuffer: bytes) -> bytes:
    """Gives a row for each of the best anchors, in order: a probability, then in pixels the box's
    centre, its width and height, and seven points. The network is convolutional, so it takes a
    smaller picture than the 192 pixels that it was published for."""
    net = _Translation(flatbuffer, side := PALM_SIDE)
    offsets, logits = net.outputs
    centres = np.concatenate(
        [
            (np.indices((side // cell,) * 2)[::-1].reshape(2, -1).T.repeat(each, 0) + 0.5) * cell
            for cell, each in ANCHOR_GRIDS
        ]
    )
    anchors = np.hstack([centres, 0 * centres, *[centres] * 7])
    boxes = net.node("Add", offsets, anchors.astype(np.float32))
    rows = net.node("Concat", net.node("Sigmoid", logits), boxes, axis=2)
    best = net.node("TopK", logits, np.array([PALM_CANDIDATES], np.int64), axis=1)
    chosen = net.node("GatherND", rows, f"{best}_indices", batch_dims=1)
    return net.finish(chosen, PALM_CANDIDATES, 19)


def landmarks(flatbuffer: bytes) -> bytes:
    """Gives the probability of a hand, then x, y and z in pixels for each of its 21 points."""
    net = _Translation(flatbuffer, LANDMARK_SIDE)
    points, presence, _, _ = net.outputs
    return net.finish(net.node("Concat", presence, points, axis=1), 64)
