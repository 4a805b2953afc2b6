"""Computes Python loopy's persistent hashes with less work, and with the same results.

A kernel is hashed whenever it is pickled or looked up in a cache. Its names and dependencies repeat many thousand
times, and pytools finds out anew for each object how to hash it.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pymbolic.primitives as p
from constantdict import constantdict
from loopy.kernel.instruction import HappensAfter
from loopy.tools import LoopyKeyBuilder

_STORED = "_pytools_persistent_hash_digest"
_NODES = (p.Sum, p.Product, p.Quotient, p.Power, p.Subscript, p.Call, p.Variable)
_PLAIN_ORDER = HappensAfter(None, None)


class _Catcher:
    """Stands for the hash into which `rec` puts a digest."""

    digest: bytes

    def update(self, digest: bytes) -> None:
        self.digest = digest


class _Digests:
    def __init__(self, original: Callable[[Any, Any, Any], Any]) -> None:
        self.original, self.builder = original, LoopyKeyBuilder()
        self.of_atom = functools.lru_cache(1 << 15, typed=True)(self.of_other)
        self.of_variable = functools.lru_cache(1 << 15)(lambda name: self.of_node(p.Variable(name)))
        self.of_dependency = functools.lru_cache(1 << 15)(self.share_of_dependency)
        #: For each class, the digest of its name, and each field with the digest of its name.
        self.layouts = {kind: (self.of_atom(f"{kind.__qualname__}.{kind.__name__}"),
                               [(field.name, self.of_atom(field.name)) for field in dataclasses.fields(kind)])
                        for kind in _NODES}
        self.methods: dict[type, Callable[[Any], bytes]] = {
            **dict.fromkeys(_NODES, self.of_node), **dict.fromkeys((str, int, bool, type(None)), self.of_atom),
            p.Variable: lambda node: self.of_variable(node.name), tuple: self.of_tuple, constantdict: self.of_mapping}

    def of_other(self, key: Any) -> bytes:
        self.original(self.builder, catcher := _Catcher(), key)
        return catcher.digest

    def combine(self, digests: list[bytes]) -> bytes:
        key_hash = self.builder.new_hash()
        key_hash.update(b"".join(digests))
        return bytes(key_hash.digest())

    def of_tuple(self, key: tuple[Any, ...]) -> bytes:
        find, other = self.methods.get, self.of_other
        return self.combine([find(type(item), other)(item) for item in key])

    def share_of_dependency(self, name: str) -> int:
        return int.from_bytes(self.combine([self.combine([self.of_tuple((name, _PLAIN_ORDER))])]), sys.byteorder)

    def of_mapping(self, mapping: Any) -> bytes:
        """The shares of the items are combined in a way that has no order."""
        if not all(type(name) is str and type(order) is HappensAfter and order.variable_name is None
                   and order.instances_rel is None for name, order in mapping.items()):
            return self.of_other(mapping)
        total = functools.reduce(operator.xor, map(self.of_dependency, mapping), 0)
        return self.combine([total.to_bytes(self.builder.new_hash().digest_size, sys.byteorder)])

    def of_node(self, node: Any) -> bytes:
        known = node.__dict__
        if _STORED not in known:
            name, fields = self.layouts[type(node)]
            digests = [name]
            for field, digest in fields:
                value = known[field]
                digests += digest, self.methods.get(type(value), self.of_other)(value)
            known[_STORED] = self.combine(digests)
        return bytes(known[_STORED])

    def agrees(self) -> bool:
        """Whether this release of pytools combines digests as we do."""
        def sample() -> Any:
            x = p.Variable("x")
            return (p.Sum((x[1, True], p.Quotient(x(0.5), p.Power(x, 2)), p.Product((x, x)))),
                    constantdict(a=_PLAIN_ORDER, b=_PLAIN_ORDER))

        return self.of_tuple(sample()) == self.of_other(sample())


def replacements() -> Iterator[tuple[object, str, Callable[..., Any]]]:
    original = LoopyKeyBuilder.rec
    digests = _Digests(original)
    find = digests.methods.get

    def rec(self: Any, key_hash: Any, key: Any) -> Any:
        method = find(type(key))
        # A subclass may hash in its own way.
        if method is None or type(self) is not LoopyKeyBuilder:
            return original(self, key_hash, key)
        key_hash.update(method(key))
        return key_hash

    if digests.agrees():
        yield LoopyKeyBuilder, "rec", rec
