"""Reads files out of Debian's packages. Installs nothing, and needs no privileges."""

import logging
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path

import regex

from bdnmt_jax.errors import UserError

logger = logging.getLogger(__name__)


def package_names(scratch: Path) -> set[str]:
    return set(_run("apt-cache", "pkgnames", folder=scratch).split())


def binary_files(package: str, pattern: str, scratch: Path) -> Iterator[tuple[str, bytes]]:
    """The names and contents of a package's files whose paths match."""
    logger.info("Downloading %s", package)
    _run("apt-get", "download", package, folder=scratch)
    archive = scratch / f"{package}.tar"
    with archive.open("wb") as file:
        command = ["dpkg-deb", "--fsys-tarfile", *map(str, scratch.glob(f"{package}_*.deb"))]
        if subprocess.run(command, stdout=file, check=False).returncode:
            raise UserError(f"dpkg-deb could not unpack {package}. Check the space in {scratch}.")
    return _members(archive, pattern)


def source_files(package: str, pattern: str, scratch: Path) -> Iterator[tuple[str, bytes]]:
    """The same from the makers' archive that the package was built from."""
    logger.info("Downloading the source of %s", package)
    # Few systems list sources. So apt gets an index of its own, from the mirror that has the
    # package, and none of the hooks that would update the system's caches.
    address = _run("apt-get", "download", "--print-uris", package, folder=scratch)
    entries = _run(
        *("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)"),
        "Identifier: Packages",
        folder=scratch,
    )
    mirrors = {e for e in entries.splitlines() if address.startswith(f"'{e.partition(' ')[0]}")}
    (scratch / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    (scratch / "sources.list").write_text("".join(f"deb-src {m}\n" for m in sorted(mirrors)))
    (scratch / "apt.conf").write_text(
        f'#clear APT::Update;\nDir::Cache "{scratch}";\nDir::State::Lists "{scratch}/lists";\n'
        f'Dir::Etc::SourceList "{scratch}/sources.list";\nDir::Etc::SourceParts "-";\n'
    )
    for command in (["update"], ["source", "--download-only", package]):
        _run("apt-get", "--config-file=apt.conf", *command, folder=scratch)
    for archive in scratch.glob("*.orig.tar.*"):
        if archive.suffix != ".asc":
            yield from _members(archive, pattern)


def _members(archive: Path, pattern: str) -> Iterator[tuple[str, bytes]]:
    """Nothing is unpacked to disk, so an archive's paths and links lead nowhere."""
    with tarfile.open(archive, "r|*") as members:
        for member in members:
            wanted = member.isfile() and regex.search(pattern, member.name)
            if wanted and (file := members.extractfile(member)):
                yield member.name, file.read()


def _run(*command: str, folder: Path) -> str:
    try:
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    except FileNotFoundError:
        raise UserError(
            f"This preset needs {command[0]}, as on Debian or Ubuntu. "
            "Use data.preset=multi30k, or give your own files with data.dir."
        ) from None
    if result.returncode:
        raise UserError(
            f"`{' '.join(command)}` failed:\n{result.stderr.strip()}\n"
            "Check the connection, run `sudo apt-get update`, and try again."
        )
    return result.stdout
