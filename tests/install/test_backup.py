"""What backup and restore refuse, and a backup beside PostgreSQL."""

import io
import tarfile

import pytest

from mrjobs.cli.serving import archive
from mrjobs.errors import MrjobsError
from tests.support.cluster import Cluster
from tests.support.processes import output_of
from tests.support.servers import postgres, postgres_program

LABEL = {"backup.json": b'{"version": 1}'}


def tar(path, members):
    with tarfile.open(path, "w:gz", compresslevel=0) as made:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            made.addfile(member, io.BytesIO(content))
    return path


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"notes.txt": b""}, "not written by"),
        ({"backup.json": b'{"version": 2}'}, "newer mrjobs"),
        (LABEL | {"../outside": b"x"}, "does not belong"),
        (LABEL | {"results": ".."}, "does not belong"),
    ],
)
def test_a_foreign_archive_restores_nothing(tmp_path, members, cause):
    with pytest.raises(MrjobsError, match=cause):
        archive.extract(tar(tmp_path / "x.tar.gz", members), tmp_path / "home")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["home", "x.tar.gz"]


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b.replace(b"42", b"43")])
def test_a_damaged_archive_restores_nothing(tmp_path, damage):
    file = tar(tmp_path / "x.tar.gz", LABEL | {"results/job/part": b"the answer is 42"})
    assert archive.extract(file, tmp_path / "whole") == 1
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(MrjobsError, match="could not restore"):
        archive.extract(file, tmp_path / "home")
    assert not list((tmp_path / "home").iterdir())


def test_nothing_is_overwritten(tmp_path):
    file = tar(tmp_path / "x.tar.gz", LABEL)
    with pytest.raises(MrjobsError, match="not empty"):
        archive.extract(file, tmp_path)
    with pytest.raises(MrjobsError, match="no server has run"):
        archive.write(tmp_path, file, with_database=True)
    (tmp_path / "mrjobs.sqlite3").touch()
    with pytest.raises(MrjobsError, match="never overwrites"):
        archive.write(tmp_path, file, with_database=True)


def test_with_postgres_a_dump_and_a_backup_restore_together(tmp_path):
    dump, files = tmp_path / "database.dump", tmp_path / "home.tar.gz"
    with postgres() as url, Cluster(tmp_path / "old", slots=1, env={"DATABASE_URL": url}) as old:
        old.write("data/1.txt", "kept")
        job = old.client.submit("wordcount", "data")
        job.wait(timeout=60)
        output_of([postgres_program("pg_dump"), "--format=custom", "--file", dump, url])
        assert "pg_dump" in old.cli("backup", files).stderr

    with postgres() as url:
        output_of([postgres_program("pg_restore"), "--no-owner", "--dbname", url, dump])
        new = Cluster(tmp_path / "new", slots=0, env={"DATABASE_URL": url})
        assert new.cli("restore", files).returncode == 0
        with new:
            assert new.client.job(job.id).result().to_dict() == {"kept": 1}
