"""A model as the file of version 1 or 2 that it would have been, to compare with the bytes of a release."""

import hashlib

from kmlib._storage import _file


def _without(value, names):
    if isinstance(value, dict):
        return {key: _without(item, names) for key, item in value.items() if key not in names}
    return [_without(item, names) for item in value] if isinstance(value, list) else value


def in_the_old_format(model):
    header, arrays = model._snapshot()
    arrays = {name: array for name, array in arrays.items() if not name.endswith("fit.old_numbers")}
    if "steps" in header:
        header |= {"steps": _without(header["steps"], ("defaults", "scikit-learn"))}
        header |= {"ids": _without(header["ids"], ("any_index",))}
        header |= {"last": header["last"] and header["last"] | {"ambiguous_ids": ""}}
    else:
        assert header.pop("ids")["given"]
        header["ambiguous_ids"] = ""
    body = b"".join(_file._pieces(header, arrays, 2 if header["estimator"].startswith("sklearn.") else 1))
    return body + hashlib.sha256(body).digest()
