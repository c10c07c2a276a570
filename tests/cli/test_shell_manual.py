"""The manual's walk from a table to a checked receipt prints what the page shows."""

import json
import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "shell.md"


def test_the_walk(kmlib_command):
    session = "".join(re.findall(r"```console\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    seen = {}
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE):
        program, arguments = command.split(" ", 1)
        if program == "cat" and not Path(arguments).exists():
            Path(arguments).write_text(shown)
        printed = Path(arguments).read_text() if program == "cat" else kmlib_command(arguments).out
        match = re.fullmatch(re.sub(r"<(\w+)>", r"(?P<\1>[^\\s]+)", re.escape(shown)), printed)
        assert match, f"{command}\n{printed}"
        for name, value in match.groupdict().items():
            assert seen.setdefault(name, value) == value, command
    assert len({seen["first"], seen["second"], seen["third"]}) == 3
    Path("current.csv").write_text(
        "customer,age,spend\n60,30,140\n12,25,130\n19,27,150\n31,61,900\n52,66,1000\n"
    )
    options = json.loads(Path("receipt.json").read_text())["fit_options"]
    assert seen["third"] in kmlib_command(f"fit current.csv --out audit.kmlib {options}").out
    assert Path("audit.kmlib").read_bytes() == Path("segments.kmlib").read_bytes()
