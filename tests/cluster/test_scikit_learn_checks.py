"""scikit-learn's own conformance checks, with the reason for each expected failure."""

from cluster_support import ESTIMATORS, quietly
from sklearn.utils.estimator_checks import check_clustering, parametrize_with_checks

from kmlib import GaussianMixture


def expected_failures(estimator):
    if isinstance(estimator, GaussianMixture):
        return {
            "check_clustering": "It asks for three clusters through n_clusters, which the mixture calls "
            "n_components. The test below runs it with three."
        }
    return {
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows have other ids, so they draw other "
        "seeds; scikit-learn's KMeans fails it too. From the same start, weights equal repeats bit for bit."
    }


@parametrize_with_checks([estimator() for estimator in ESTIMATORS], expected_failed_checks=expected_failures)
def test_check_estimator(estimator, check):
    with quietly():
        check(estimator)


def test_the_mixture_passes_the_clustering_check_with_three_components():
    check_clustering("GaussianMixture", GaussianMixture(3))
