"""Where a model's files are: on the disk, or on the Hugging Face hub."""

import errno
import os
import re
from pathlib import Path

# A repository, and perhaps the path of a GGUF file in it.
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.*/)?([^/]+\.gguf))?", re.ASCII)


class Source:
    """A folder of files. A path that exists is never taken for a name on the hub."""

    name: str | None  # of the file in it that was asked for; None for the folder itself

    def __init__(self, source: str | os.PathLike[str], revision: str | None = None) -> None:
        self._revision = revision
        self._repository = None
        path = Path(source)
        on_hub = _HUB_NAME.fullmatch(source) if isinstance(source, str) else None
        if path.exists():
            if revision is not None:
                raise ValueError(f"revision is for a name on the hub, but {str(path)!r} is a path")
            self._folder, self.name = (path, None) if path.is_dir() else (path.parent, path.name)
        elif on_hub and not on_hub[1].endswith(".gguf"):
            self._repository, self._folder, self.name = on_hub[1], Path(on_hub[2] or ""), on_hub[3]
        else:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))

    @property
    def is_on_hub(self) -> bool:
        return self._repository is not None

    def find(self, file: str) -> Path | None:
        """The local path of one of its files, downloaded if need be; None if there is none."""
        path = self._folder / file
        if self._repository is None:
            return path if path.exists() else None
        return _download(self._repository, path.as_posix(), self._revision)


def _download(repository: str, file: str, revision: str | None) -> Path | None:
    try:
        import huggingface_hub as hub
    except ImportError as error:
        raise ImportError(
            f"{repository!r} is no path here. To download it from the Hugging Face hub:"
            " pip install 'tenweft[hub]'"
        ) from error
    try:
        return Path(hub.hf_hub_download(repository, file, revision=revision))
    except hub.errors.LocalEntryNotFoundError as error:
        # A mirror may answer with a bare 404. In offline mode the cache is all that there is. But
        # a hub that is out of reach may have the file, unless the cache knows better.
        cause = error.__cause__
        if (
            getattr(getattr(cause, "response", None), "status_code", None) == 404
            or isinstance(cause, hub.errors.OfflineModeIsEnabled)
            or hub.try_to_load_from_cache(repository, file, revision=revision) is not None
        ):
            return None
        raise
    except hub.errors.EntryNotFoundError:
        return None
