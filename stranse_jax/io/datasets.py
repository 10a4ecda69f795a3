"""Public data sets by name: found in `$STRANSE_DATA_DIR`, or downloaded, checked and cached."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path

from stranse_jax.errors import UserError
from stranse_jax.files import cache_folder

DATA_DIR = "STRANSE_DATA_DIR"


@dataclasses.dataclass(frozen=True)
class Download:
    """A folder on the web, and the SHA-256 of each file that a data set needs from it."""

    address: str
    files: Mapping[str, str]


_STRANSE = "https://raw.githubusercontent.com/datquocnguyen/STransE/4aedd997cfc71bb0c0f6ed2cc37375c3a2cc996b/"
_CONVE = "https://raw.githubusercontent.com/TimDettmers/ConvE/f3c0eb286025410fa5b4c04696c918264163d0ca/"
_CODEX = "https://raw.githubusercontent.com/tsafavi/codex/3132e426c2a6b643b70bad679905a3a6270be440/"

DOWNLOADS = {
    "wn18": Download(
        _STRANSE + "Datasets/WN18/",
        {
            "train.txt": "24c9b02dc57d3ae8ca8467ce355995edee7be8eddc3bd070ee34d3c6fc3c95eb",
            "valid.txt": "13347bfb5e17d1cae003e0bfe29b4716d3ab748e8cfb6af997138d37da3a51dc",
            "test.txt": "d22c19d176d4ba6a6f0d0c6bfce39ab3c16e3b20e1df6f9efe0d9ed86542fa10",
        },
    ),
    "fb15k": Download(
        _STRANSE + "Datasets/FB15k/",
        {
            "train.txt": "f9cdfd2685f6483bd3a499d433919b15d62f0715c6cf18b2ca30c2aa5c47a704",
            "valid.txt": "471929cde9cf74b1caa8348c2b601c8010d6b2f2a56bae49b4ebfd14c9bce855",
            "test.txt": "5b60b4de325482c3368e22d0b7452d465b09a610fea0ce3768d8b1e8b5a7e42a",
        },
    ),
    "wn18rr": Download(
        _CONVE, {"WN18RR.tar.gz": "1eb9152f804c140d163462c0d49f65e5a0b30ab5fbb375c5e3353c11a6249060"}
    ),
    "fb15k-237": Download(
        _CONVE, {"FB15k-237.tar.gz": "311df7930f842a02979eaa7a802484a6afe62303c07f915f1e6edbc30cbe05e8"}
    ),
    "umls": Download(
        _CONVE, {"umls.tar.gz": "26223aa91f0ec8db2324e0f489b9a4425e04d1d0df72ce5cfd62af4b91aee6fd"}
    ),
    "codex-s": Download(
        _CODEX + "data/triples/codex-s/",
        {
            "train.txt": "64f93b7f314f3936a6f65739721429db3f6a7c8f5a1e1104ec3bb544f7434f59",
            "valid.txt": "3831c0e57daef03c3a18cdd1a72e370b496f696c5218883d35c7d2ab8a6a772c",
            "valid_negatives.txt": "c1d84860d6ee786419f1f118d0e9479c6614283b3e267afc158734389036901f",
            "test.txt": "27127fcb34688c4778e88a39ef3c9b540807da846021e9d9685660ac1838aca1",
            "test_negatives.txt": "d3fb32c41f3be26d09484ace571965806f1ade0ca712551b0de684c283cdbb22",
        },
    ),
}


def locate(data: str | os.PathLike) -> Path:
    """The file or folder that a name or a path stands for. Only a string without a slash can be a name."""
    path = Path(data).expanduser()
    name = data if isinstance(data, str) and data == path.name and data not in ("", "..") else None
    local = _in_data_dir(name) if name else None
    public = name is not None and name.lower() in DOWNLOADS
    if data and path.exists():
        if (local and not local.samefile(path)) or (public and not local):
            raise UserError(
                f"{name!r} is both a data set's name and a path here; give ./{name} for the path, "
                "or run from another folder for the data set"
            )
        return path
    if local:
        return local
    if name and public:
        return _download(name.lower())
    known = f", and no data set in ${DATA_DIR} or among {', '.join(DOWNLOADS)}" if name else ""
    raise UserError(f"{os.fspath(data)!r} is no file or folder{known}")


def _in_data_dir(name: str) -> Path | None:
    root = os.environ.get(DATA_DIR)
    folders = [Path(root, spelling).expanduser() for spelling in (name, name.lower())] if root else []
    return next((folder for folder in folders if folder.is_dir()), None)


def _download(name: str) -> Path:
    import pooch

    download = DOWNLOADS[name]
    cache = cache_folder() / name
    store = pooch.create(cache, download.address, registry=dict(download.files))
    paths: list[str] = []
    for file in download.files:
        try:
            paths += store.fetch(file, pooch.Untar()) if file.endswith(".tar.gz") else [store.fetch(file)]
        except (OSError, ValueError) as error:
            cause = "its SHA-256 is not the expected one" if type(error) is ValueError else error
            raise UserError(
                f"cannot download {download.address}{file}: {' '.join(str(cause).split())}; "
                f"a copy of the data can be put in ${DATA_DIR}/{name}"
            ) from None
    return next(Path(path).parent for path in paths if Path(path).name == "train.txt")
