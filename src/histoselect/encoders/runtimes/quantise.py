"""Eight-bit arithmetic for convolutional networks and transformers.

Ranges come from synthetic patches, never from a user's slide, so features do not depend on which slide came first.
"""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from histoselect.encoders.runtimes.openvino_import import ops, ov

HEADROOM = 1.1
CHANNEL_HEADROOM = 1.4
"""One channel's range is less well known from a few patches than a whole layer's."""
WEIGHT_LEVELS = 63
"""Seven bits: without VNNI, x86 sums pairs of products in 16 bits, which eight would overflow."""


def synthetic_patches(pixels: int, count: int = 24) -> np.ndarray:
    """Fibres and nuclei in the colours of H&E, from pale and sparse to dark and crowded."""
    rng = np.random.default_rng(0)

    def texture(across: float, down: float) -> np.ndarray:
        noise = cv2.GaussianBlur(rng.normal(size=(pixels, pixels)), (0, 0), across, sigmaY=down)
        return noise / noise.std()

    patches = []
    for _ in range(count):
        grain = 1 + 0.25 * texture(0.8, 0.8)
        eosin = np.clip(texture(*rng.uniform(1.5, 10, 2)) + rng.uniform(-1.5, 2), 0, 1.5) * rng.uniform(0.3, 1)
        nuclei = np.clip(4 * (texture(*rng.uniform(2, 4, 2)) - rng.uniform(0, 2.2)), 0, 1) * rng.uniform(0.8, 2)
        density = (eosin * grain)[..., None] * [0.2, 0.95, 0.45] + (nuclei * grain)[..., None] * [0.65, 0.7, 0.29]
        patches.append(np.clip(245 * np.exp(-density), 0, 255).astype(np.uint8))
    return np.stack(patches)


def quantise_convolutions(core: Any, model: Any, patches: np.ndarray) -> Any | None:
    """Those that follow a ReLU, or None if none does. Others lose too much."""
    rectified = [
        node
        for node in model.get_ordered_ops()
        if node.get_type_name() == "Relu"
        or (node.get_type_name() == "MaxPool" and node.input_value(0).get_node().get_type_name() == "Relu")
    ]
    feeding = [
        node for node in rectified if any(_is_convolution(target) for target in node.output(0).get_target_inputs())
    ]
    if not feeding:
        return None
    seen = _watched(core, model, [node.output(0) for node in feeding], patches)
    peaks = np.max([[values.max() for values in outputs] for outputs in seen], axis=0)
    for node, peak in zip(feeding, peaks, strict=True):
        targets = node.output(0).get_target_inputs()
        rounded = _rounded(node.output(0), np.float32(0), np.float32(max(peak, 1e-6) * HEADROOM), 256)
        for target in targets:
            target.replace_source_output(rounded)
            if _is_convolution(target):
                weights = target.get_node().input(1)
                source = weights.get_source_output()
                limit = np.abs(source.get_node().get_data()).max(axis=(1, 2, 3), keepdims=True) + np.float32(1e-12)
                weights.replace_source_output(_rounded(source, -limit, limit, 255))
    return _rebuilt(model)


def quantise_transformer(core: Any, model: Any, patches: np.ndarray) -> Any | None:
    """The linear layers that read normalised tokens, or None if none does.

    The others read channels that fire rarely and strongly, which no fixed range suits.
    """
    layers = [node for node in model.get_ordered_ops() if _is_steady_linear(node)]
    if not layers:
        return None
    edges = patches[:4].copy()  # bare glass gives tokens unlike any of tissue
    side = edges.shape[1]
    edges[0, side // 5 :], edges[1, :, : -side // 4], edges[2, : side // 2], edges[3] = 243, 255, 235, 244
    seen = _watched(core, model, [node.input_value(0) for node in layers], np.concatenate([patches, edges]))
    summaries = [[[summary(x, (0, 1)) for summary in (np.min, np.mean, np.max)] for x in outputs] for outputs in seen]
    for node, found in zip(layers, zip(*summaries, strict=True), strict=True):
        lows, means, highs = np.transpose(found, (1, 0, 2))
        node.output(0).replace(_int8_linear(node, lows.min(0) - 1e-6, means.mean(0), highs.max(0) + 1e-6))
    return _rebuilt(model)


def _is_steady_linear(node: Any) -> bool:
    if node.get_type_name() != "MatMul" or node.get_attributes() != {"transpose_a": False, "transpose_b": True}:
        return False
    tokens, weights = node.input_values()
    if weights.get_node().get_type_name() != "Constant" or (len(tokens.shape), len(weights.shape)) != (3, 2):
        return False
    source = tokens.get_node()
    while source.get_type_name() in ("Add", "Multiply"):  # a norm's scale and shift
        source = source.input_value(0).get_node()
    return source.get_type_name() == "MVN" and tokens.shape[1] > 1  # a lone token says too little of its range


def _int8_linear(node: Any, low: np.ndarray, mean: np.ndarray, high: np.ndarray) -> Any:
    """As a 1x1 convolution, for which OpenVINO has fast kernels on every x86 processor."""
    weights = node.input_value(1).get_node().get_data()
    # Each channel's range is widened so that it and its weights share the rounding (SmoothQuant, Xiao et al. 2023).
    burden = np.sqrt((high - low) * (np.linalg.norm(weights, axis=0) + 1e-9))
    low, high = (mean + (end - mean) * CHANNEL_HEADROOM * burden.max() / burden for end in (low, high))
    scaled = weights * (high - low)
    step = np.abs(scaled).max(axis=1, keepdims=True) / WEIGHT_LEVELS + 1e-20
    levels = np.round(scaled / step)
    bias = weights @ mean - (levels * step) @ ((mean - low) / (high - low))  # makes the mean token exact

    image = ops.transpose(ops.unsqueeze(node.input_value(0), 0), [0, 3, 1, 2])
    low, high, bias = (values.astype(np.float32)[None, :, None, None] for values in (low, high, bias))
    rounded = ops.fake_quantize(image, low, high, np.float32(0), np.float32(1), 256)
    kernel = ops.convert(levels.astype(np.int8)[..., None, None], "f32") * step.astype(np.float32)[..., None, None]
    output = ops.add(ops.convolution(rounded, kernel, [1, 1], [0, 0], [0, 0], [1, 1]), bias)
    return ops.squeeze(ops.transpose(output, [0, 2, 3, 1]), 0).output(0)


def _watched(core: Any, model: Any, outputs: list[Any], patches: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    run = core.compile_model(ov.Model(outputs, model.get_parameters()), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return (tuple(found[i] for i in range(len(outputs))) for found in map(run, patches[:, None]))


def _rebuilt(model: Any) -> Any:
    return ov.Model([result.input_value(0) for result in model.get_results()], model.get_parameters())


def _is_convolution(target: Any) -> bool:
    node = target.get_node()
    return node.get_type_name() == "Convolution" and node.input_value(1).get_node().get_type_name() == "Constant"


def _rounded(source: Any, low: Any, high: Any, levels: int) -> Any:
    return ops.fake_quantize(source, low, high, low, high, levels).output(0)
