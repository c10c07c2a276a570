"""Agreement, quality and exact deletion on the paper's data. Needs KMLIB_DATA."""

import os

import numpy as np
import pytest
import sklearn.cluster
from cluster_support import Ledger, every_fast_method, quietly
from sklearn.metrics import normalized_mutual_info_score

from kmlib import BisectingKMeans, GaussianMixture, KMeans
from kmlib.datasets import MissingDatasetError, load_dataset

pytestmark = pytest.mark.skipif("KMLIB_DATA" not in os.environ, reason="KMLIB_DATA is not set")


@pytest.fixture(scope="module", params=["celltype", "covtype", "mnist", "postures", "botnet"])
def dataset(request):
    try:
        return load_dataset(request.param)
    except MissingDatasetError as error:
        pytest.skip(str(error))


def test_loss_agrees_with_scikit_learn(dataset):
    X, k = dataset.X, dataset.k
    ours = KMeans(k, max_iter=20, random_state=0).fit(X)
    theirs = sklearn.cluster.KMeans(k, init=X[ours.seed_ids_], n_init=1, max_iter=20, tol=0).fit(X)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-5)


@every_fast_method
def test_a_thousand_requests_equal_a_refit(dataset, estimator):
    ledger = Ledger(estimator(dataset.k, max_iter=10, random_state=0), dataset.X.astype(np.float32))
    outcomes = []
    for row_id in np.random.default_rng(0).choice(len(dataset.X), 1000, replace=False):
        outcomes.append(ledger.delete(int(row_id)).outcome)
        if len(outcomes) in (1, 10, 100, 500):
            ledger.check_centers()
    ledger.check()
    if estimator is KMeans:
        assert outcomes.count("refit") < 20


@pytest.mark.parametrize("dataset", ["celltype", "covtype"], indirect=True)
def test_bisecting_finds_the_classes(dataset):
    labels = BisectingKMeans(dataset.k, max_iter=20, random_state=0).fit_predict(dataset.X)
    assert normalized_mutual_info_score(dataset.y, labels) > 0.25


@pytest.mark.parametrize("dataset", ["mnist", "botnet"], indirect=True)
def test_the_mixture_fits_singular_data_in_float32(dataset):
    with quietly():
        model = GaussianMixture(dataset.k, max_iter=2, random_state=0).fit(
            dataset.X[:10_000].astype(np.float32)
        )
    assert np.isfinite(model.lower_bound_)
    assert np.linalg.eigvalsh(model.covariances_).min() > 0.99 * model.reg_covar
