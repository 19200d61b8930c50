"""torchmetrics' ``MeanAveragePrecision`` on detmap's engine.

`metric` is the ``Metric``. It checks its `arguments` once and its `batches` as they come, and `figures` and `extended`
turn an evaluation into the tensors of the result.
"""

from detmap.integrations.torchmetrics.metric import MeanAveragePrecision

__all__ = ["MeanAveragePrecision"]
