"""The two papers' classifiers, as scikit-learn estimators. `fit_method` is the way in."""

from trainer.methods.fitting import METHODS, Details, Fitted, Method, fit_method

__all__ = ["METHODS", "Details", "Fitted", "Method", "fit_method"]
