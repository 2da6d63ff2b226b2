"""The one place that imports onnxruntime."""

import os
from typing import Any

# From 1.29 on, onnxruntime reports usage to its makers unless this is set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def open_session(graph: bytes) -> Any:
    """An `InferenceSession` on one thread, which never spins: a gateway has other work to do."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # The working memory stays in an arena: aligned blocks that come and go would fragment the heap.
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    session.disable_fallback()
    session._model_bytes = None  # kept only to start again on another provider
    return session
