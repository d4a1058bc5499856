"""The scikit-learn contract, and each estimator as a recipe for the engine."""
