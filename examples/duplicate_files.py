"""Find files with the same content, on one host or across many.

    mrjobs submit examples/duplicate_files.py 'disks/*/**'

Each node exports its own files, as in `--root 'disks/{node}=/srv'`. Only hashes are sent on.
"""

import hashlib

from mrjobs import job

key_names = ("sha256",)
reuse = True


def mapper(files, emit):
    for file in files:
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        emit(digest, job.source(file).path)


def reducer(digest, paths):
    if len(paths) > 1:
        yield sorted(paths)
