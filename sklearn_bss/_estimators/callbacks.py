"""Every call into scikit-learn's experimental callback API."""

from collections.abc import Callable
from typing import Any

from sklearn.callback import CallbackSupportMixin, with_callbacks

__all__ = ["CallbackSupportMixin", "Reporter", "with_callbacks"]

Attributes = Callable[[], dict[str, Any]]


class Reporter:
    """Tells an estimator's callbacks of one fit. Attributes are computed only if they ask."""

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        # No weights: the way to pass metadata differs between versions, and is private in 1.10.
        self.arguments = {"estimator": estimator, "X": X, "y": y}
        self.context = estimator._init_callback_context(max_subtasks=None)
        self.context.call_on_fit_task_begin(**self.arguments)

    def iteration(self, attributes: Attributes) -> bool:
        """Return whether a callback asks to stop."""
        context = self.context.subcontext(task_name="iteration")
        context.call_on_fit_task_begin(**self.arguments)
        return context.call_on_fit_task_end(**self.arguments, reconstruction_attributes=attributes)

    def end(self) -> None:
        self.context.call_on_fit_task_end(**self.arguments, reconstruction_attributes=dict)
