"""Kernels compile once, say so to whoever waits, and load wherever they can be read."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

import kmlib

KERNELS = """
from kmlib._engine._numeric._compile import kernel

@kernel()
def item_size(values):
    return values.itemsize
"""
IMPORTS = "import numba, numpy as np\nfrom kernels import item_size\n"
SIZES = (
    "print(item_size(np.ones(1, 'f4')), item_size(np.ones(1, 'f8')), item_size.stats.cache_hits.total())\n"
)
# Root ignores permissions, so this stands in for a read-only image.
READ_ONLY = """
import os, sys
os.access = lambda path, mode: mode != os.W_OK
def refuse_writing(event, arguments):
    if event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise OSError(30, "Read-only file system")
sys.addaudithook(refuse_writing)
"""


def run(folder, code, stderr=subprocess.PIPE, **settings):
    environment = os.environ | {"PYTHONPATH": str(Path(kmlib.__file__).parents[1]), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-c", code]
    done = subprocess.run(
        command, cwd=folder, env=environment | settings, stdout=subprocess.PIPE, stderr=stderr
    )
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout.decode().split()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    return tmp_path


def test_kernels_that_were_compiled_ahead_serve_a_read_only_install(folder):
    assert run(folder, READ_ONLY + IMPORTS + SIZES) == ["4", "8", "0"]
    assert run(folder, IMPORTS + SIZES) == ["4", "8", "0"]
    # `threading_layer` raises unless the pool, which cached kernels link to, is loaded.
    assert run(folder, READ_ONLY + IMPORTS + SIZES + "numba.threading_layer()") == ["4", "8", "2"]
    assert run(folder, READ_ONLY + IMPORTS + SIZES, NUMBA_CACHE_DIR=str(folder / "other")) == ["4", "8", "2"]


def test_a_kernel_whose_file_was_cut_short_is_compiled_again(folder):
    run(folder, IMPORTS + SIZES)
    file = next(folder.rglob("*.nbc"))
    file.write_bytes(file.read_bytes()[:100])
    assert run(folder, IMPORTS + SIZES) == ["4", "8", "1"]


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_a_terminal_is_told_in_one_line_when_kernels_compile(folder):
    screen, terminal = os.openpty()
    for _ in range(2):
        run(folder, IMPORTS + SIZES, stderr=terminal)
    os.write(terminal, b"end\n")
    with open(screen) as lines:  # a terminal may deliver them one by one
        assert "compiling" in next(lines) and next(lines) == "end\n"
    os.close(terminal)


@pytest.mark.parametrize("attended", [True, False])
def test_a_notebook_is_told_unless_a_program_runs_it(folder, attended):
    manager, client = start_new_kernel(cwd=folder, env=os.environ | {"NUMBA_CACHE_DIR": ""})
    outputs = []
    try:
        code = f"import sys; sys.path.insert(0, '')\n{IMPORTS}{SIZES}"
        client.execute_interactive(code, allow_stdin=attended, output_hook=outputs.append, timeout=300)
    finally:
        client.stop_channels(), manager.shutdown_kernel(now=True)
    text = "".join(output["content"].get("text", "") for output in outputs)
    assert "4 8 0" in text and text.count("compiling") == attended
