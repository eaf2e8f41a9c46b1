"""What cannot work is refused before any sampling."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import dmrformula
from dmrformula import Prior, Sampling, dmr
from dmrformula._models.catalogue import MODELS


@pytest.fixture
def no_sampling(monkeypatch):
    for model in MODELS.values():
        monkeypatch.setattr(type(model), "sampler", lambda *_: pytest.fail("sampling began"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_topics": 1}, "n_topics.* from 2 to 5,000"),
        ({"n_topics": 10**6}, "n_topics.* from 2 to 5,000"),
        ({"n_topics": 2.5}, "n_topics must be a whole number"),
        ({"n_topics": [5, 10]}, "n_topics"),
        ({"n_topics": 1000, "correlated": True}, "n_topics"),
        ({"correlated": "False"}, "correlated must be True or False"),
        ({"stop_words": "klingon"}, "stop_words must be.*german"),
        ({"min_df": 0}, "min_df must be"),
        ({"min_df": 10**6}, "min_df"),
        ({"max_df": 1.5}, "max_df must be"),
        ({"stem": "elvish"}, "stem must be.*english"),
        ({"tokenizer": "spacy"}, "tokenizer must be"),
        ({"missing": "impute"}, "'drop' or 'raise'"),
        ({"cluster": "vanue"}, "Did you mean `venue`"),
        ({"prior": {"variance": 1}}, "prior must be a Prior"),
        ({"prior": Prior(variance=2), "correlated": True}, "variance"),
        ({"sampling": 1000}, "sampling must be a Sampling"),
        ({"sampling": Sampling(draws=0), "correlated": True}, "draws"),
        ({"cores": 0}, "cores must be a whole number from 1"),
        ({"executor": "dask"}, "executor must be"),
        ({"progress": "no"}, "progress must be True or False"),
        ({"context": ["x"]}, "must be a dict"),
        ({"rng": -1}, "rng must be"),
        ({"rng": "seed"}, "rng must be"),
    ],
)
def test_bad_options(papers, no_sampling, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        dmr("text ~ venue", papers[:40], **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Prior(variance=0), "variance must be a number from"),
        (lambda: Prior(beta=float("nan")), "beta must be a number from"),
        (lambda: Sampling(chains=0), "chains must be a whole number from 1"),
        (lambda: Sampling(draws=3), "or at least 10"),
        (lambda: Sampling(sweeps=10, burn_in=20), r"from 0 to sweeps \(10\)"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("correlated", [False, True])
def test_a_fit_too_large_for_memory(papers, no_sampling, monkeypatch, correlated):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8 * 10**9))
    sampling = Sampling(draws=10**7)
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GB.* 8\.0 GB is free.*draws"):
        dmr("text ~ venue", papers, n_topics=100, correlated=correlated, sampling=sampling)


def test_import_and_compile_with_nowhere_to_write_a_cache(tmp_path):
    # Files stand where the folders should be, since permissions would not stop root.
    package = tmp_path / "dmrformula"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(dmrformula.__file__).parent, package, ignore=ignored)
    for folder in {module.parent for module in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(home))
    script = """
import dmrformula as package
from dmrformula._kernels.compile import kernel
from dmrformula._kernels.scalars import exp
print(package.__file__, round(kernel(exp)(1.0), 3))
"""
    environment = os.environ | places
    child = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert child.stdout.strip() == f"{package / '__init__.py'} 2.718", child.stderr
    assert not list(tmp_path.rglob("*.nbi"))
