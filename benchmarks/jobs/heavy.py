import hashlib

from mrjobs import agg


def mapper(files, emit):
    for file in files:
        emit(hashlib.pbkdf2_hmac("sha256", file.read_bytes(), b"salt", 300_000)[0] % 8, 1)


reducer = agg.sum
