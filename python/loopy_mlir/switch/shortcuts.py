"""Lets Python loopy pass over the expressions that a step cannot change.

Building or transforming a kernel walks every expression many times, mostly to find nothing to do. Here an expression
is walked once, for an outline of what it holds. A mapper is skipped if, for all of that, it has only methods that are
known to do nothing. So the result is Python loopy's own.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import pymbolic.primitives as p
from loopy import symbolic
from loopy.kernel.creation import IndexRankFinder
from pymbolic import mapper

_NUMBERS = frozenset({int, float, complex})
#: The nodes that an outline looks into, and their operands.
_OPERANDS: dict[type, Callable[[Any], Any]] = {
    p.Sum: lambda node: node.children, p.Product: lambda node: node.children,
    p.Quotient: lambda node: (node.numerator, node.denominator), p.Power: lambda node: (node.base, node.exponent),
    p.Subscript: lambda node: (node.aggregate, node.index), p.Call: lambda node: node.parameters, tuple: iter}


class Outline(NamedTuple):
    kinds: frozenset[type]
    variables: frozenset[str]
    functions: frozenset[str]


def _find_outline(expression: Any) -> Outline | None:
    kinds, variables, functions, pending = set(), set(), set(), [expression]
    for node in pending:
        kinds.add(kind := type(node))
        if kind is p.Variable:
            variables.add(node.name)
        elif kind in _OPERANDS:
            pending += _OPERANDS[kind](node)
            if kind is p.Call and type(node.function) is p.Variable:
                functions.add(node.function.name)
            elif kind is p.Call:
                return None
        elif kind not in _NUMBERS:
            return None
    return Outline(frozenset(kinds | {p.Variable, tuple} if functions else kinds), frozenset(variables),
                   frozenset(functions))


def outline_of(expression: Any) -> Outline | None:
    """None unless the expression is plain arithmetic. It is kept on the node, where pickles do not see it."""
    if not isinstance(expression, p.ExpressionNode):
        return None
    known = expression.__dict__
    if "_loopy_mlir_outline" not in known:
        known["_loopy_mlir_outline"] = _find_outline(expression)
    outline: Outline | None = known["_loopy_mlir_outline"]
    return outline


def _method_for(kind: type) -> str:
    return "map_constant" if kind in _NUMBERS else "map_tuple" if kind is tuple else kind.mapper_method  # type: ignore


@functools.cache
def _idle_kinds(mapper_class: type, *bases: type) -> frozenset[type]:
    """The nodes that the class treats as one of the bases does."""
    def is_inherited(name: str) -> bool:
        return any(getattr(mapper_class, name, None) is getattr(base, name, None) for base in bases)

    if not all(map(is_inherited, ("rec", "rec_arith", "rec_fallback", "map_foreign", "visit", "post_visit"))):
        return frozenset()
    return frozenset(kind for kind in (*_OPERANDS, *_NUMBERS, p.Variable) if is_inherited(_method_for(kind)))


def _leaves_alone(self: Any, outline: Outline) -> bool:
    kind: type = type(self)
    if not isinstance(self, symbolic.RuleAwareIdentityMapper):
        return outline.kinds <= _idle_kinds(kind, mapper.CachedIdentityMapper, mapper.IdentityMapper)
    rules = self.rule_mapping_context.old_subst_rules
    if not (outline.kinds <= _idle_kinds(kind, symbolic.RuleAwareIdentityMapper, symbolic.RuleAwareSubstitutionMapper)
            and outline.variables.isdisjoint(rules) and outline.functions.isdisjoint(rules)):
        return False
    if not isinstance(self, symbolic.RuleAwareSubstitutionMapper):
        return True
    kept = self.__dict__.setdefault("_loopy_mlir_kept", set())
    for name in (outline.variables | outline.functions) - kept:
        if self.subst_func(p.Variable(name)) is not None:
            return False
        kept.add(name)
    return True


def _skip_mapping(original: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: Any, expr: Any, /, *arguments: Any, **keywords: Any) -> Any:
        outline = outline_of(expr)
        return expr if outline and _leaves_alone(self, outline) else original(self, expr, *arguments, **keywords)
    return call


def _skip_search(searcher: type, wanted: Callable[[Any], Iterable[str]]) -> Callable[..., Any]:
    """For a walk that looks for the subscripts of some arrays."""
    original = searcher.__call__

    def call(self: Any, expr: Any, /, *arguments: Any, **keywords: Any) -> Any:
        outline = outline_of(expr) if type(self) is searcher else None
        if outline and (p.Subscript not in outline.kinds or outline.variables.isdisjoint(wanted(self))):
            return None
        return original(self, expr, *arguments, **keywords)
    return call


def _read_swept_inames(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def is_plain(expression: Any) -> bool:
        return all(map(is_plain, expression)) if type(expression) is tuple else outline_of(expression) is not None

    return lambda expression: frozenset() if is_plain(expression) else original(expression)


def _read_dependencies(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def find(expression: Any) -> Any:
        outline = outline_of(expression)
        return (outline.variables, frozenset()) if outline else original(expression)
    return find


def replacements() -> Iterator[tuple[object, str, Callable[..., Any]]]:
    for owner in symbolic.IdentityMapper, symbolic.UncachedIdentityMapper:
        yield owner, "__call__", _skip_mapping(owner.__call__)
    yield symbolic.BatchedAccessMapMapper, "__call__", _skip_search(symbolic.BatchedAccessMapMapper,
                                                                   lambda self: self._var_names)
    yield IndexRankFinder, "__call__", _skip_search(IndexRankFinder, lambda self: [self.arg_name])
    for name, wrap in (("_get_dependencies_and_reduction_inames", _read_dependencies),
                       ("get_sub_array_ref_swept_inames", _read_swept_inames)):
        yield symbolic, name, wrap(getattr(symbolic, name))
