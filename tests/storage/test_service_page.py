"""The manual's erasure service runs, and does what its page says."""

import re
from pathlib import Path

from storage_support import bytes_in

PAGE = Path(__file__).parents[2] / "docs" / "service.md"


def test_the_service_forgets_and_publishes_nobody(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)), names)
    content, table = bytes_in(tmp_path), names["table"]
    assert b'"c-43"' in content and b'"c-42"' not in content
    assert [table["age"][row].tobytes() in content for row in (7, 42, 43)] == [False, False, True]
    assert b"c-43" not in Path("segments.joblib").read_bytes()

    table = table.drop([7, 42])
    table.loc[7] = 31.0, 80.0, "c-7"
    names["model"].fit(table, ids="customer").save("fresh.kmlib")
    assert Path("fresh.kmlib").read_bytes() == Path("audit.kmlib").read_bytes()
