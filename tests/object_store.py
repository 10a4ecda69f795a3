"""A stand-in for `gs://`, in a local folder. Like the real thing it has keys but no folders, and an object
appears whole when it is closed and cannot grow. Once it is installed, no `gs://` path leaves this machine."""

import uuid
from pathlib import Path
from urllib.parse import quote, unquote

import fsspec


class Store(fsspec.AbstractFileSystem):
    protocol = ("gs", "gcs")
    root = None

    def _object(self, path):
        return self.root / quote(self._strip_protocol(path), safe="")

    def ls(self, path, detail=True, **_):
        path, found = self._strip_protocol(path), {}
        for key in (unquote(each.name) for each in self.root.glob("[!.]*")):
            if key == path or key.startswith(f"{path}/"):
                name = "/".join(key.split("/")[: path.count("/") + 2])
                found[name] = {"name": name, "size": 0, "type": "file" if name == key else "directory"}
        if not found:
            raise FileNotFoundError(path)
        return list(found.values() if detail else found)

    def _open(self, path, mode="rb", **_):
        assert mode in ("rb", "wb")
        return self._object(path).open("rb") if mode == "rb" else _Upload(self, path, mode)

    def cp_file(self, source, target, **_):
        self.pipe_file(target, self.cat_file(source))

    def _rm(self, path):
        if not self.isdir(path):
            self._object(path).unlink(missing_ok=True)


class _Upload(fsspec.spec.AbstractBufferedFile):
    def _upload_chunk(self, final=False):
        if final:
            (partial := self.fs.root / f".{uuid.uuid4()}").write_bytes(self.buffer.getvalue())
            partial.replace(self.fs._object(self.path))
        return final


def install(root):
    Store.root = Path(root)
    for protocol in Store.protocol:
        fsspec.register_implementation(protocol, Store, clobber=True)


def listing():
    return sorted(unquote(each.name) for each in Store.root.iterdir())
