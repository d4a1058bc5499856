"""The demixing engine. It knows nothing of scikit-learn estimators."""
