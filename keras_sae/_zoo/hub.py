"""Entries on Hugging Face. Its client finds the token, the endpoint and the cache itself."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from keras_sae._utils.arguments import FilePath
from keras_sae._zoo.layout import MODEL_FILE, README_FILE

_ADDRESS = re.compile(r"hf:|[a-z][a-z0-9]+://")
# A `Path` keeps only one of the two slashes.
_NAME = re.compile(r"hf://?(?P<id>[\w.-]+/[\w.-]+)(?:@(?P<revision>.+))?")


class Repository(NamedTuple):
    id: str
    revision: str | None

    def __str__(self) -> str:
        return f"hf://{self.id}" + (f"@{self.revision}" if self.revision else "")


def repository_of(name: FilePath, revision: str | None = None) -> Repository | None:
    """None if the name is that of a folder, or of one of the zoo's own entries."""
    name = os.fspath(name)
    if not _ADDRESS.match(name):
        if revision is not None:
            raise ValueError(f"Only an entry on Hugging Face has a `revision`. Received: {name!r}")
        return None
    parts = _NAME.fullmatch(name)
    if not parts:
        raise ValueError(f"An address must have the form hf://owner/name. Received: {name!r}")
    if revision and parts["revision"] not in (None, revision):
        raise ValueError(f"{name} names another revision than revision={revision!r}.")
    return Repository(parts["id"], revision or parts["revision"])


def downloaded(repository: Repository, files: list[str]) -> Path:
    """The folder, in the client's cache, that holds these files as one commit has them."""
    from huggingface_hub import errors, hf_hub_download

    revision = repository.revision
    for file in files:
        try:
            folder = Path(hf_hub_download(repository.id, file, revision=revision)).parent
        except errors.RemoteEntryNotFoundError:
            raise ValueError(
                f"{repository} has no {file}, so `zoo.save` did not write it."
            ) from None
        except errors.RevisionNotFoundError:
            raise ValueError(f"hf://{repository.id} has no revision {revision!r}.") from None
        except errors.RepositoryNotFoundError:
            raise ValueError(
                f"{repository} does not exist, or is private. If it is yours, run `hf auth login`."
            ) from None
        revision = folder.name  # the commit, in case a branch moves meanwhile
    return folder


@contextlib.contextmanager
def uploaded(repository: Repository, private: bool, overwrite: bool) -> Iterator[Path]:
    """Yield a folder to write an entry into, which becomes one commit if all goes well."""
    from huggingface_hub import CommitOperationAdd, HfApi, errors

    if repository.revision:
        raise ValueError(f"An upload goes to the main branch. Received: {repository}")
    api = HfApi()
    try:
        existing = api.model_info(repository.id)
    except errors.RepositoryNotFoundError:
        existing = None
    files = [file.rfilename for file in existing.siblings or []] if existing else []
    if existing and private and not existing.private:
        raise ValueError(f"{repository} is public. To publish the model there, say private=False.")
    if MODEL_FILE in files and not overwrite:
        raise FileExistsError(
            f"{repository} has a model. Choose another name, or say overwrite=True."
        )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / repository.id
        folder.mkdir(parents=True)
        if README_FILE in files:  # it may be the user's own work
            shutil.copy(downloaded(repository, [README_FILE]) / README_FILE, folder)
        yield folder
        if not existing:
            api.create_repo(repository.id, private=private)
        changes = [CommitOperationAdd(path.name, path) for path in folder.iterdir()]
        api.create_commit(repository.id, changes, commit_message="Save the model")
