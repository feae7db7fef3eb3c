"""A private copy of a PostgreSQL installation, with the extension in it."""

import functools
import os
import shutil
import tempfile
from pathlib import Path

from .system import ROOT, UNPRIVILEGED, give_to_server, run

# These find lib/ and share/ from their own real path, so a link would lead back to the original.
RELOCATED_PROGRAMS = {"postgres", "initdb", "pg_ctl", "pg_upgrade"}


class Installation:
    """Lives in a temporary folder, as do its clusters. Closing it stops and removes them all.

    The folder mirrors the original's paths, so with extension=False it can serve as a DESTDIR.
    """

    def __init__(self, pg_config=None, build=None, *, extension=True):
        self.pg_config = str(pg_config or os.environ.get("PG_CONFIG", "pg_config"))
        facts = dict(line.partition(" = ")[::2] for line in run([self.pg_config]).splitlines())
        self.major = int(facts["VERSION"].split()[1].split(".")[0])
        build = Path(build or os.environ.get("ERASURE_BUILD", ROOT / "build" / f"{self.major}-O2"))
        if extension and not (build / "erasure.so").exists():
            raise RuntimeError(f"{build} holds no erasure.so: run make first")

        self.directory = Path(tempfile.mkdtemp(prefix="erasure-"))
        self.directory.chmod(0o755)
        self.clusters = []
        self.bindir = self._mirror(Path(facts["BINDIR"]), copied=RELOCATED_PROGRAMS)
        self.pkglibdir = self._mirror(Path(facts["PKGLIBDIR"]))
        self.extension_dir = self._mirror(Path(facts["SHAREDIR"]) / "extension")
        self._mirror(Path(facts["SHAREDIR"]))
        self._repoint(facts["PKGLIBDIR"], facts["SHAREDIR"])
        if extension:
            self._add_extension(build)

    def _repoint(self, *folders):
        """conda writes its prefix into programs, which breaks their relocation, and leaves room for a longer one."""
        prefix = bytes(self.directory)
        for program in (self.bindir / name for name in RELOCATED_PROGRAMS):
            code = program.read_bytes()
            for folder in map(str.encode, folders):
                code = code.replace(b"\0" + folder + bytes(len(prefix) + 1), b"\0" + prefix + folder + b"\0")
            program.write_bytes(code)

    def _add_extension(self, build):
        self.install(build / "erasure.so", self.pkglibdir)
        for file in [
            ROOT / "erasure.control",
            *build.glob("erasure--*.sql"),
            *ROOT.glob("sql/updates/*.sql"),
        ]:
            self.install(file, self.extension_dir)

    def _mirror(self, source, copied=()):
        target = self.directory / source.relative_to("/")
        target.mkdir(parents=True, exist_ok=True)
        for folder in [target, *target.parents]:
            if folder.is_relative_to(self.directory):
                folder.chmod(0o755)
        for entry in source.iterdir():
            if entry.name in copied:
                self.install(entry, target)
            elif not entry.name.startswith("erasure") and not (target / entry.name).exists():
                (target / entry.name).symlink_to(entry)
        return target

    @staticmethod
    def install(file, folder):
        Path(shutil.copyfile(file, folder / file.name)).chmod(0o755)

    def has_extension(self, name):
        return (self.extension_dir / f"{name}.control").exists()

    def new_directory(self, prefix):
        """A folder that only the server's user (and root) can enter."""
        return give_to_server(Path(tempfile.mkdtemp(prefix=prefix, dir=self.directory)))

    def run(self, program, *arguments, cwd=None, env=None):
        """Runs one of PostgreSQL's programs as the server's user."""
        # A developer's PGHOST or PGDATA names a server that is not ours.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        environment = inherited | {"HOME": str(self.directory), "LC_ALL": "C.UTF-8"} | (env or {})
        return run(
            [self.bindir / program, *arguments], cwd=cwd or self.directory, env=environment, **UNPRIVILEGED
        )

    def initdb(self, data):
        options = ["--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C.UTF-8"]
        self.run("initdb", *options, *(["--no-data-checksums"] if self.major >= 18 else []), data)

    @functools.cached_property
    def template(self):
        """A data directory to copy, which is quicker than initdb."""
        data = self.new_directory("template-") / "data"
        self.initdb(data)
        return data

    def close(self):
        for cluster in list(self.clusters):
            cluster.destroy()
        shutil.rmtree(self.directory)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
