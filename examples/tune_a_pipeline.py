"""Choose KMSA's options with scikit-learn's own grid search."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import mvframe

X, y = load_breast_cancer(return_X_y=True)
views = mvframe.Views({"mean": X[:, :10], "error": X[:, 10:20], "worst": X[:, 20:]})

pipeline = make_pipeline(
    mvframe.build("kmsa", graph="lpp", n_components=5, n_landmarks=64, random_state=0), KNeighborsClassifier()
)
search = GridSearchCV(pipeline, {"kmsa__graph__n_neighbors": [5, 30]}, cv=3).fit(views, y)
print(search.best_params_, f"accuracy {search.best_score_:.1%}")
