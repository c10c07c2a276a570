"""The 8-byte BLAKE2b digests of texts (RFC 7693). For a million ids, calls to hashlib outlast the fit."""

import hashlib

import numpy as np

from .._engine._numeric._compile import kernel

_MANY = 20_000  # fewer texts would not repay loading the kernel
_BLOCK = 128  # bytes
_LANES = 64  # texts that are hashed side by side, so that the compiler can use vector instructions
_IV = np.frombuffer(
    bytes.fromhex(
        "6a09e667f3bcc908 bb67ae8584caa73b 3c6ef372fe94f82b a54ff53a5f1d36f1"
        "510e527fade682d1 9b05688c2b3e6c1f 1f83d9abfb41bd6b 5be0cd19137e2179"
    ),
    ">u8",
).astype(np.uint64)
_FIRST_WORD = _IV[0] ^ np.uint64(0x01010008)  # no key, no tree, and a digest of 8 bytes


def _hex_table(rows: str) -> np.ndarray:
    return np.array([[int(digit, 16) for digit in row] for row in rows.split()])


# The order in which each round reads the message's words, and the words of the state that each step mixes.
_ORDERS = _hex_table(
    "0123456789abcdef ea489fd61c02b753 b8c052fdae367194 7931dcbe265a40f8 905724afe1bc683d "
    "2c6a0b834d75fe19 c51fed4a0763928b db7ec13950f4862a 6fe9b308c2d714a5 a2847615fb9e3cd0"
)
_STEPS = _hex_table("048c 159d 26ae 37bf 05af 16bc 278d 349e")


def digests_of(texts: list[str]) -> np.ndarray:
    """The digest of each text's UTF-8, read as a little-endian integer."""
    if len(texts) < _MANY:
        return _one_by_one(texts)
    joined = "".join(texts)
    sizes = np.fromiter(map(len, texts if joined.isascii() else map(_utf8, texts)), np.int64, len(texts))
    digests = np.empty(len(texts), np.int64)
    _hash_short_texts(np.frombuffer(_utf8(joined), np.uint8), sizes, digests)
    long = np.flatnonzero(sizes > _BLOCK)
    digests[long] = _one_by_one([texts[i] for i in long.tolist()])
    return digests


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _one_by_one(texts: list[str]) -> np.ndarray:
    digests = b"".join([hashlib.blake2b(_utf8(text), digest_size=8).digest() for text in texts])
    return np.frombuffer(digests, "<i8").astype(np.int64)


@kernel(inner=True)
def _rotated(word: np.uint64, bits: int) -> np.uint64:
    return (word >> np.uint64(bits)) | (word << np.uint64(64 - bits))


@kernel(allocates=True)
def _hash_short_texts(content: np.ndarray, sizes: np.ndarray, digests: np.ndarray) -> None:
    """The digests of texts that are longer than one block are left wrong."""
    state, message = np.zeros((16, _LANES), np.uint64), np.zeros((16, _LANES), np.uint64)
    offset = 0
    for first in range(0, len(sizes), _LANES):
        n_lanes = min(_LANES, len(sizes) - first)
        for word in range(16):
            for lane in range(n_lanes):
                state[word, lane], message[word, lane] = _IV[word % 8], 0
        for lane in range(n_lanes):
            size = sizes[first + lane]
            for i in range(min(size, _BLOCK)):
                message[i >> 3, lane] |= np.uint64(content[offset + i]) << np.uint64(8 * (i & 7))
            offset += size
            state[0, lane], state[12, lane], state[14, lane] = _FIRST_WORD, _IV[4] ^ np.uint64(size), ~_IV[6]
        for turn in range(12 * 8):
            order, step = _ORDERS[turn // 8 % 10], turn % 8
            A, B = state[_STEPS[step, 0]], state[_STEPS[step, 1]]
            C, D = state[_STEPS[step, 2]], state[_STEPS[step, 3]]
            x, y = message[order[2 * step]], message[order[2 * step + 1]]
            for lane in range(n_lanes):
                a = A[lane] + B[lane] + x[lane]
                d = _rotated(D[lane] ^ a, 32)
                c = C[lane] + d
                b = _rotated(B[lane] ^ c, 24)
                a += b + y[lane]
                d = _rotated(d ^ a, 16)
                c += d
                A[lane], B[lane], C[lane], D[lane] = a, _rotated(b ^ c, 63), c, d
        for lane in range(n_lanes):
            digests[first + lane] = np.int64(_FIRST_WORD ^ state[0, lane] ^ state[8, lane])
