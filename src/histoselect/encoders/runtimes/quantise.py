"""Eight-bit arithmetic for convolutional networks.

Ranges come from synthetic patches, never from a user's slide, so features do not depend on which slide came first.
"""

from typing import Any

import cv2
import numpy as np

from histoselect.encoders.runtimes.openvino_import import ops, ov

HEADROOM = 1.1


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


def quantise(core: Any, model: Any, patches: np.ndarray) -> Any | None:
    """Quantise the convolutions that follow a ReLU. Other networks lose too much, and give None."""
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
    probe = ov.Model([node.output(0) for node in feeding], model.get_parameters())
    run = core.compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    peaks = np.max([[values.max() for values in run(patch[None]).to_tuple()] for patch in patches], axis=0)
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
    return ov.Model([result.input_value(0) for result in model.get_results()], model.get_parameters())


def _is_convolution(target: Any) -> bool:
    node = target.get_node()
    return node.get_type_name() == "Convolution" and node.input_value(1).get_node().get_type_name() == "Constant"


def _rounded(source: Any, low: Any, high: Any, levels: int) -> Any:
    return ops.fake_quantize(source, low, high, low, high, levels).output(0)
