"""The extended promise: after any insertions, updates and deletions, a model equals a fit on its rows."""

import pickle
import tempfile
from pathlib import Path

import naive_kmeans as naive
import numpy as np
import pytest
from cluster_support import ESTIMATORS, Ledger, assert_same_bits, every_estimator, failing, quietly
from drawn_inputs import IDS, OPTIONS, ROWS, WEIGHTS
from hypothesis import given, settings, stateful
from hypothesis import strategies as st

from kmlib import DCKMeans, GaussianMixture, KMeans, QKMeans, load

METHODS = ["delete", "insert", "update"]
WHOM = ["new", "new", "known", "seed", "erased"]
SCALES = [1, 1, 1, 1, -3, 0, 1e-12, 1e7]


def one_of(data, kinds):
    return kinds[data.draw(st.sampled_from(list(kinds)))]


class Customer:
    """Draws a model, and requests for it."""

    def __init__(self, data, estimator, most_rows=200, **fixed):
        self.rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
        n, d, k = (data.draw(st.integers(*span)) for span in ((50, most_rows), (1, 10), (1, 6)))
        self.rows, self.weights = one_of(data, ROWS), one_of(data, WEIGHTS)
        X = self.rows(self.rng, n, d).astype(data.draw(st.sampled_from(["float32", "float64"])))
        options = {
            "max_iter": data.draw(st.sampled_from([1, 4] if estimator is GaussianMixture else [1, 4, 300]))
        }
        options |= data.draw(st.fixed_dictionaries(OPTIONS[estimator])) | fixed
        model = estimator(k, random_state=int(self.rng.integers(2**31)), **options)
        with quietly():
            self.ledger = Ledger(model, X, one_of(data, IDS)(self.rng, n), self.weights(self.rng, n))

    def ids(self, whom, count):
        ledger = self.ledger
        held, erased = ledger.ids[ledger.kept], np.setdiff1d(ledger.ids, ledger.ids[ledger.kept])
        new = self.rng.integers(10**6, 10**9, count).astype(int if held.dtype.kind == "i" else str)
        pools = {"known": held, "erased": erased if len(erased) else new, "new": new}
        pool = getattr(ledger.model, "seed_ids_", held) if whom == "seed" else pools[whom]
        return self.rng.choice(pool, count)

    def request(self, model=None):
        """Make one request, through the ledger or else straight to `model`."""
        rng, ledger = self.rng, self.ledger
        method, whom = rng.choice(METHODS if ledger.kept.sum() > 40 else ["insert"]), rng.choice(WHOM)
        if method == "delete":
            return (model or ledger).delete(self.ids(whom if whom == "seed" else "known", rng.integers(1, 3)))
        count = rng.choice([1, 1, 2, 30 if whom == "new" else 4])
        X = self.rows(rng, count, ledger.X.shape[1]) * rng.choice(SCALES)
        weights = (WEIGHTS[rng.choice(list(WEIGHTS))] if rng.random() < 0.1 else self.weights)(rng, count)
        if model is None:
            return ledger.add(method, X, self.ids(whom, count), weights)
        weights = np.ones(count) if weights is None and ledger.weights is not None else weights
        return getattr(model, method)(X, ids=self.ids(whom, count), sample_weight=weights)


@every_estimator
@settings(max_examples=25)
@given(data=st.data())
def test_mixed_requests_equal_a_fresh_fit(estimator, data):
    customer = Customer(data, estimator)
    for _ in range(8):
        before = customer.ledger.model.cluster_centers_
        if customer.request().outcome == "unchanged":
            np.testing.assert_array_equal(customer.ledger.model.cluster_centers_, before)
        customer.ledger.check_centers()
    customer.ledger.check()


SLOW_VERSIONS = {
    KMeans: lambda m, *given: naive.k_means(*given, tol=m.tol),
    QKMeans: lambda m, *given: naive.q_k_means(*given, m.epsilon_, m.gamma),
    DCKMeans: lambda m, *given: naive.dc_k_means(*given, m.n_leaves_, m.weight_leaves),
}


@pytest.mark.parametrize("estimator", [KMeans, QKMeans, DCKMeans])
@settings(max_examples=10)
@given(data=st.data())
def test_mixed_requests_equal_a_fit_that_shares_no_code(estimator, data):
    customer = Customer(data, estimator, most_rows=60, max_iter=4)
    for _ in range(6):
        customer.request()
    ledger, model = customer.ledger, customer.ledger.model
    X, ids = ledger.X[ledger.kept], ledger.ids[ledger.kept].tolist()
    weights = np.ones(len(X)) if ledger.weights is None else ledger.weights[ledger.kept]
    given = X, weights, naive.row_keys(X, ids, weights), model.n_clusters, model.seed_, 4
    assert_same_bits(model.cluster_centers_, SLOW_VERSIONS[estimator](model, *given)[0])


@pytest.mark.parametrize(
    "model",
    [
        KMeans(6, max_iter=10),
        KMeans(21),
        QKMeans(5, epsilon=2**-8),
        DCKMeans(4, n_leaves=3, weight_leaves=True),
    ],
    ids=["replay", "many clusters", "quantized", "divided"],
)
@pytest.mark.parametrize(("rows", "weights", "dtype"), [("blobs", "none", "f4"), ("ties", "real", "f8")])
def test_a_long_run_in_which_the_rows_drift_away(model, rows, weights, dtype):
    """Bounds age and the arrays grow over many requests, so small inputs cannot show their faults."""
    rng = np.random.default_rng(0)
    X = ROWS[rows](rng, 3000, 4).astype(dtype)
    with quietly():
        ledger = Ledger(model.set_params(random_state=1), X, weights=WEIGHTS[weights](rng, len(X)))
    for step, person in enumerate(rng.permutation(len(X))[:240]):
        count = 150 if step % 60 == 59 else 1
        new = X[rng.integers(len(X), size=count)] + np.float32(step / 400)
        if step % 3 == 0:
            ledger.delete(person)
        else:
            ids = [person] if step % 3 == 1 else len(ledger.X) + np.arange(count)
            ledger.add(METHODS[3 - step % 3], new, ids, WEIGHTS[weights](rng, count))
        if step % 10 == 9:
            ledger.check_centers()
    ledger.check()


class LifeOfAModel(stateful.RuleBasedStateMachine):
    """Requests, failures, saves and loads in any order, beside a plain record of what should remain."""

    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.folder, self.saved = Path(self.scratch.name), None

    def teardown(self):
        self.scratch.cleanup()

    @stateful.initialize(data=st.data(), estimator=st.sampled_from(ESTIMATORS))
    def fit(self, data, estimator):
        self.customer = Customer(data, estimator, most_rows=90)
        self.ledger = self.customer.ledger

    @stateful.rule(count=st.integers(1, 3))
    def requests(self, count):
        for _ in range(count):
            self.customer.request()

    @stateful.rule(error=st.sampled_from([MemoryError, KeyboardInterrupt]), late=st.booleans())
    def failed_request(self, error, late):
        with failing(self.ledger.model, error, late), pytest.raises(error):
            self.customer.request(self.ledger.model)

    @stateful.rule()
    def refused_request(self):
        with pytest.raises(KeyError):
            self.ledger.model.delete([*self.customer.ids("known", 2), *self.customer.ids("erased", 1)])

    @stateful.rule()
    def save(self):
        self.ledger.check_file(self.folder)
        self.saved = {name: getattr(self.ledger, name) for name in ("X", "ids", "weights")}
        self.saved["kept"] = self.ledger.kept.copy()

    @stateful.precondition(lambda self: self.saved)
    @stateful.rule()
    def load(self):
        vars(self.ledger).update(self.saved, kept=self.saved["kept"].copy())
        self.ledger.model = load(self.folder / "ours.kmlib")

    @stateful.rule()
    def unpickle(self):
        self.ledger.model = pickle.loads(pickle.dumps(self.ledger.model))

    @stateful.invariant()
    def holds_what_it_should(self):
        self.ledger.check()
        shown = self.ledger.model.rows().iloc[:, : self.ledger.X.shape[1]]
        assert_same_bits(shown.to_numpy(), self.ledger.X[self.ledger.kept])


TestLifeOfAModel = LifeOfAModel.TestCase
TestLifeOfAModel.settings = settings(max_examples=20, stateful_step_count=12)
