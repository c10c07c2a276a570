"""Steps as JSON: a class from a fixed list, and parameters that are plain data. No code is ever stored."""

import importlib
import inspect
import json
import math
from typing import Any

import numpy as np
import pandas as pd

_ALLOWED = {
    "kmlib": "BisectingKMeans DCKMeans GaussianMixture KMeans QKMeans",
    "kmlib.sklearn": "KMeans Pipeline StableScaler",
    "sklearn.cluster": """AffinityPropagation AgglomerativeClustering Birch BisectingKMeans DBSCAN
        FeatureAgglomeration HDBSCAN KMeans MeanShift MiniBatchKMeans OPTICS SpectralClustering""",
    "sklearn.compose": "ColumnTransformer",
    "sklearn.decomposition": "FactorAnalysis FastICA IncrementalPCA KernelPCA NMF PCA TruncatedSVD",
    "sklearn.feature_extraction.text": "CountVectorizer HashingVectorizer TfidfTransformer TfidfVectorizer",
    "sklearn.feature_selection": "VarianceThreshold",
    "sklearn.impute": "KNNImputer MissingIndicator SimpleImputer",
    "sklearn.kernel_approximation": "Nystroem RBFSampler",
    "sklearn.mixture": "BayesianGaussianMixture GaussianMixture",
    "sklearn.pipeline": "FeatureUnion Pipeline",
    "sklearn.preprocessing": """Binarizer FunctionTransformer KBinsDiscretizer MaxAbsScaler MinMaxScaler
        Normalizer OneHotEncoder OrdinalEncoder PolynomialFeatures PowerTransformer QuantileTransformer
        RobustScaler SplineTransformer StandardScaler""",
    "sklearn.random_projection": "GaussianRandomProjection SparseRandomProjection",
}
_CLASSES = {f"{module}.{name}" for module, names in _ALLOWED.items() for name in names.split()}
_FUNCTIONS = {
    name: getattr(np, name)
    for name in ("absolute", "arcsinh", "cbrt", "cos", "exp", "expm1", "log", "log10", "log1p", "log2", "max",
                 "mean", "median", "min", "sign", "sin", "sinh", "sqrt", "square", "tanh")
}  # fmt: skip
_DTYPES = ("bool", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "object", "str")
# Loading fits the steps, so a file must not be able to ask for files, processes or endless work.
_LEFT_OUT = ("memory", "n_jobs", "verbose")
_LIMITED = {
    10: "degree",
    1000: "iterated_power n_init n_iter n_knots",
    100_000: "convergence_iter max_iter n_bins n_clusters n_components n_oversamples n_quantiles",
}
_LIMITS = {name: limit for limit, names in _LIMITED.items() for name in names.split()}


def _imported(name: str) -> type:
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(module), attribute)


def class_name(kind: type) -> str:
    """The name under which a file knows a step's class."""
    for name in _CLASSES:
        if name.endswith(f".{kind.__name__}") and _imported(name) is kind:
            return name
    raise ValueError(f"{kind.__name__} is not among the classes that a file may name")


def _check_params(params: dict[str, Any]) -> None:
    for name, value in params.items():
        numbers = value if isinstance(value, (list, tuple, np.ndarray)) else [value]
        if name in _LIMITS and any(isinstance(n, (int, np.integer)) and n > _LIMITS[name] for n in numbers):
            raise ValueError(f"a file allows no {name} above {_LIMITS[name]}")
    if params.get("input", "content") != "content":
        raise ValueError("a file allows no step that reads other files")


def output_of(step: Any) -> str:
    return getattr(step, "_sklearn_output_config", {}).get("transform", "default")


def set_output(step: Any, output: Any) -> None:
    """For this step alone, unlike a ColumnTransformer's own method."""
    if output not in ("default", "pandas", "polars"):
        raise ValueError("it names an unknown kind of output")
    if output != "default":
        step._sklearn_output_config = {"transform": output}


def _encode_step(step: Any) -> dict[str, Any]:
    kind, defaults = class_name(type(step)), inspect.signature(type(step)).parameters
    params = {}
    for name, value in step.get_params(deep=False).items():
        default = defaults[name].default
        if name not in _LEFT_OUT and value is not default:
            params[name] = encode(value)
            # Defaults are left out, so that a parameter which scikit-learn adds or drops does not matter.
            if isinstance(default, (str, int, float, tuple)) and (
                json.dumps(params[name]) == json.dumps(encode(default))
            ):
                del params[name]
    _check_params(step.get_params(deep=False))
    output = output_of(step)
    return {"class": kind, "params": params} | ({} if output == "default" else {"output": output})


def encode(value: Any) -> Any:
    """A step or a parameter as JSON values. `ValueError` names what has no such form."""
    if isinstance(value, (np.number, np.bool_, np.str_)):
        value = value.item()
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"float": repr(value)}
    if isinstance(value, (list, range, pd.Index)):
        return [encode(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value))}
    if isinstance(value, dict):
        return {"dict": encode([list(pair) for pair in value.items()])}
    if isinstance(value, slice):
        return {"slice": encode([value.start, value.stop, value.step])}
    if isinstance(value, (np.ndarray, pd.Series)):
        array = np.asarray(value)
        dtype = str if array.dtype.kind == "U" else array.dtype
        return {"array": encode(array.tolist()), "of": encode(dtype)}
    if value is pd.NA:
        return {"missing": None}
    if isinstance(value, (type, np.dtype)):
        for name in _DTYPES:
            if np.dtype(name) == value and (
                name != "object" or value is object or isinstance(value, np.dtype)
            ):
                return {"dtype": name}
    elif hasattr(value, "get_params"):
        return _encode_step(value)
    name = getattr(value, "__name__", type(value).__name__)
    if _FUNCTIONS.get(name) is value:
        return {"function": name}
    raise ValueError(f"{name} is code or an object that a file cannot hold")


def _decode_step(entry: dict[str, Any]) -> Any:
    if entry["class"] not in _CLASSES or any(name in entry["params"] for name in _LEFT_OUT):
        raise ValueError("it names a class or a parameter that is not allowed")
    params = {name: decode(value) for name, value in entry["params"].items()}
    _check_params(params)
    step = _imported(entry["class"])(**params)
    set_output(step, entry.get("output", "default"))
    return step


def decode(entry: Any) -> Any:
    """The inverse of `encode`, for JSON from an untrusted file."""
    match entry:
        case None | bool() | int() | float() | str():
            return entry
        case list():
            return [decode(item) for item in entry]
        case {"class": str(), "params": dict()}:
            return _decode_step(entry)
        case {"float": "nan" | "inf" | "-inf" as text}:
            return np.nan if text == "nan" else float(text)
        case {"tuple": list(items)}:
            return tuple(decode(items))
        case {"dict": list(pairs)}:
            return dict(decode(pairs))
        case {"slice": [_, _, _] as bounds}:
            return slice(*decode(bounds))
        case {"array": items, "of": {"dtype": name}} if name in _DTYPES:
            return np.array(decode(items), name)
        case {"dtype": name} if name in _DTYPES:
            return np.dtype(name).type
        case {"function": str(name)} if name in _FUNCTIONS:
            return _FUNCTIONS[name]
        case {"missing": None}:
            return pd.NA
    raise ValueError("it holds a parameter of an unknown kind")
