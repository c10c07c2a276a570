"""The estimators' docstrings: their examples run, and they describe every parameter and attribute."""

import doctest
import inspect
import re

from cluster_support import every_estimator


@every_estimator
def test_the_examples_give_what_they_show(estimator):
    (examples,) = doctest.DocTestFinder(recurse=False).find(estimator, globs={})
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert failed == 0 < attempted


@every_estimator
def test_every_parameter_and_fitted_attribute_is_described(estimator):
    described = set(", ".join(re.findall(r"^(\w[\w, ]*) : ", inspect.getdoc(estimator), re.M)).split(", "))
    attributes = {name for name in dir(estimator) if name.endswith("_") and not name.startswith("_")}
    assert described == attributes | set(estimator().get_params())
