from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["cluster.toml", "conftest.py", "test_example.py"])
def test_the_manual_prints_the_example_that_runs(name):
    manual = (HERE / "../../docs/serve.md").read_text(encoding="utf-8")
    assert f"\n{(HERE / name).read_text()}```" in manual
