"""OpenVINO, imported so that it reports nothing.

Importing it sends a usage event, unless its telemetry package is missing, in which case it uses a stub.
"""

import sys

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402

__all__ = ["ops", "ov"]
