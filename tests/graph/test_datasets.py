import dataclasses
import functools
import gzip
import hashlib
import http.server
import tarfile
import threading

import pytest

from stranse_jax.graph.load import load_graph
from stranse_jax.io import datasets

FILES = {"train.txt": "a\tr\tb\r\nb\tr\tc\r\n", "valid.txt": "a\tr\tc\r\n", "test.txt": "c\tr\ta\r\n"}


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A local server's folder. Every data set's address points at that server."""
    root = tmp_path / "site"
    root.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=root)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        local = {
            name: dataclasses.replace(each, address=address) for name, each in datasets.DOWNLOADS.items()
        }
        monkeypatch.setattr(datasets, "DOWNLOADS", local)
        monkeypatch.setenv("STRANSE_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield root
        server.shutdown()


@pytest.fixture
def unset_data_dir(monkeypatch):
    return lambda: monkeypatch.delenv("STRANSE_DATA_DIR", raising=False)


@pytest.mark.parametrize("archive", [False, True])
def test_a_download_is_checked_and_cached(site, write, unset_data_dir, archive):
    unset_data_dir()
    served = [write(f"site/{name}", content) for name, content in FILES.items()]
    expected = load_graph(site).fingerprint()
    if archive:
        with tarfile.open(site / "toy.tar.gz", "w:gz") as tar:
            for path in served:
                tar.add(path, path.name)
        served = [site / "toy.tar.gz"]
    hashes = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in served}
    datasets.DOWNLOADS["toy"] = dataclasses.replace(datasets.DOWNLOADS["umls"], files=hashes)
    assert load_graph("toy").fingerprint() == expected
    for path in served:
        path.unlink()
    assert load_graph("TOY").fingerprint() == expected


def test_a_failed_download_and_a_wrong_hash_are_named(write, refusal, unset_data_dir):
    unset_data_dir()
    assert "404" in refusal("umls")
    write("site/umls.tar.gz", "something else")
    assert "SHA-256" in refusal("umls")


@pytest.mark.parametrize("name", ["wn18", "codex-s"])
def test_the_download_equals_the_local_copy(write, public, unset_data_dir, name):
    folder = public(name)
    for split in "train", "valid", "test":
        rows = gzip.decompress((folder / f"{split}.tsv.gz").read_bytes()).splitlines(keepends=True)
        true = b"".join(row for row in rows if not row.endswith(b"\t-1\n"))
        false = b"".join(row for row in rows if row.endswith(b"\t-1\n"))
        write(f"site/{split}.txt", true.replace(b"\t1\n", b"\n"))
        write(f"site/{split}_negatives.txt", false.replace(b"\t-1\n", b"\n"))
    unset_data_dir()
    assert load_graph(name).fingerprint() == load_graph(folder).fingerprint()


def test_a_name_is_not_confused_with_a_path(write, tmp_path, monkeypatch, refusal, labelled):
    write("store/mine/train.tsv", "a\tr\tb\n")
    monkeypatch.setenv("STRANSE_DATA_DIR", str(tmp_path / "store"))
    assert labelled(load_graph("mine")) == {("a", "r", "b")}
    for name in "mine", "wn18":
        write(f"{name}/train.tsv", "x\tr\ty\n")
        assert f"./{name}" in refusal(name)
        assert labelled(load_graph(f"./{name}")) == {("x", "r", "y")}
    assert "fb15k-237" in refusal("fb15k237")
    monkeypatch.chdir(tmp_path / "store")
    assert labelled(load_graph("mine")) == {("a", "r", "b")}
