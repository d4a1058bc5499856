"""
A grid search without labels
============================

Six Laplace sources reach ten noisy sensors. The held-out log-likelihood rises until all six are
kept, and prefers a small knee, as theory does for heavy tails.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV

from sklearn_bss import PiecewiseFastICA
from sklearn_bss.datasets import make_mixture

X, S, A = make_mixture(3000, ["laplace"] * 6, n_sensors=10, noise=0.1, random_state=0)
grid = {"n_components": [4, 5, 6, 7, 8], "theta": [0.25, 0.5, 1, 2, 3]}
search = GridSearchCV(PiecewiseFastICA(), grid).fit(X)
print(search.best_params_)

scores = search.cv_results_["mean_test_score"].reshape(5, 5)
figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
figure.colorbar(ax.imshow(scores, aspect="auto"), label="Held-out log-likelihood")
ax.set_xticks(range(5), grid["theta"])
ax.set_yticks(range(5), grid["n_components"])
ax.set(xlabel="theta", ylabel="n_components")
plt.show()
