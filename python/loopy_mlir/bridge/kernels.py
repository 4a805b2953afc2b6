"""Writes one kernel or function: its domains, loops, options, rules and instructions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any

import islpy as isl
import loopy as lp
import pymbolic.primitives as p
from loopy.kernel import data
from loopy.kernel.instruction import AtomicInit, AtomicUpdate, MultiAssignmentBase

from ..errors import UnsupportedError
from .aggregates import numbers_of
from .arithmetic import BOOL, INT8, INT32, Level, Type, cast, is_integer
from .expressions import ExpressionWriter
from .externals import Externals, needs_statement
from .functions import Functions, is_external
from .inference import Types
from .names import check_name, fresh_name, string_tags
from .variables import VariableWriter, find_given_types

_TAGS = {data.AutoFitLocalInameTag: "l.auto", data.UnrolledIlpTag: "ilp", data.LoopedIlpTag: "ilp.seq",
         data.VectorizeTag: "vec", data.UnrollTag: "unr", data.ForceSequentialTag: "for",
         data.InOrderSequentialSequentialTag: "ord"}


def _tag_name(tag: Any) -> str:
    if isinstance(tag, (data.GroupInameTag, data.LocalInameTag)):
        return f"{'g' if isinstance(tag, data.GroupInameTag) else 'l'}.{tag.axis}"
    if isinstance(tag, data.UnrollHintTag):
        return f"unr_hint.{tag.value}" if tag.value else "unr_hint"
    if type(tag) not in _TAGS:
        raise UnsupportedError(f"the iname tag {type(tag).__name__} has no equivalent")
    return _TAGS[type(tag)]


def _tidy_names(names: Iterable[str]) -> dict[str, str]:
    """Ids and groups may be any strings in Python loopy."""
    taken = set(names)
    return {name: name if re.fullmatch(r"[\w.]+", name, re.ASCII) else fresh_name(
        re.sub(r"\W", "_", name, flags=re.ASCII) or "_", taken) for name in sorted(taken)}


def _as_isl(named: Any) -> Any:
    """After 2025.2, Python loopy wraps its sets."""
    return named.as_isl() if hasattr(named, "as_isl") else named


def _find_homes(domains: Sequence[Any]) -> list[Any]:
    """Some transformations copy a whole domain for one iname. Each of the others belongs to the last that has it."""
    seen: set[str] = set()
    homes = []
    for domain in reversed(domains):
        inames = domain.get_var_names(isl.dim_type.set)
        for position, iname in reversed(list(enumerate(inames))):
            if iname in seen:
                domain = domain.project_out(isl.dim_type.set, position, 1)
        seen.update(inames)
        homes.append(domain)
    return homes[::-1]


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise UnsupportedError(f"{place}: {error}") from None


class KernelWriter:
    """`dtypes` has the types of an entry point's open arguments, and is None for a callee."""

    def __init__(self, unit: Any, name: str, callees: list[str], externals: Externals,
                 dtypes: Mapping[str, Any] | None) -> None:
        self.name, self.dtypes = name, dtypes
        self.kernel = kernel = unit.callables_table[name].subkernel
        self.domains = _find_homes([_as_isl(domain) for domain in kernel.domains])
        with _within(f"kernel '{name}'"):
            self.types = Types(kernel, Functions(unit, kernel), find_given_types(kernel, dtypes or {}))
        self.expressions = ExpressionWriter(self.types, callees, externals)
        externals.kernels.append(kernel)
        self.ids = _tidy_names(instruction.id for instruction in kernel.instructions)
        self.rows = {instruction.id: row for row, instruction in enumerate(kernel.instructions)}
        #: The scalar arguments that stand for sizes which are known only at run time.
        self.added: list[str] = []
        #: Python loopy takes a kernel that some arguments would make overrun, and never orders two updates of a scalar.
        self.unchecked = ["overruns", "updates"]
        self.writers = kernel.writer_map()
        self.groups = _tidy_names(group for instruction in kernel.instructions
                                  for group in instruction.groups | instruction.conflicts_with_groups)
        #: Loops that nothing else orders nest as their inames stand in the domains.
        self.places = {iname: place for place, iname in enumerate(
            iname for domain in self.domains for iname in domain.get_var_names(isl.dim_type.set))}

    def write(self) -> str:
        with _within(f"kernel '{self.name}'"):
            body = []
            for instruction in self.kernel.instructions:
                with _within(f"instruction '{instruction.id}'"):
                    body.append(self._instruction(instruction))
            head = [*self._sets(), *VariableWriter(self.expressions, self.dtypes, self.added).write(),
                    *self.expressions.declarations, *self._loops(), *self._options()]
            return "\n".join([f"{'function' if self.dtypes is None else 'kernel'} {check_name(self.name)}",
                              *(f"  {line}" for line in head), "begin",
                              *(f"  {line}" for line in self.expressions.rules + body), "end\n"])

    def _sets(self) -> Iterator[str]:
        for iname in self.places:
            check_name(iname)
        for domain in self.domains:
            if domain.dim(isl.dim_type.set):
                yield f"domain {domain.drop_unused_params()}"
        assumed = _as_isl(self.kernel.assumptions)
        for position, name in reversed(list(enumerate(assumed.get_var_names(isl.dim_type.param)))):
            if not isinstance(self.kernel.arg_dict.get(name), lp.ValueArg):
                assumed = assumed.project_out(isl.dim_type.param, position, 1)
        assumed = assumed.drop_unused_params()
        if assumed.dim(isl.dim_type.param):
            yield f"assume {assumed}"

    def _loops(self) -> Iterator[str]:
        for iname in self.places:
            for tag in self.kernel.iname_tags_of_type(iname, data.InameImplementationTag):
                yield f"tag {iname}: {_tag_name(tag)}"
            if any(slabs := self.kernel.iname_slab_increments.get(iname, ())):
                yield f"slabs {iname}: {slabs[0]}, {slabs[1]}"
        for priority in sorted(self.kernel.loop_priority):
            if len(inames := [iname for iname in dict.fromkeys(priority) if iname in self.places]) > 1:
                yield f"priority {', '.join(inames)}"

    def _options(self) -> Iterator[str]:
        if self.expressions.reduced:
            yield "option whole_domains"
        options = self.kernel.options
        checks = {"order": options.enforce_variable_access_ordered is True,
                  "races": not options.disable_global_barriers}
        yield f"option unchecked={':'.join([*self.unchecked, *(name for name, is_on in checks.items() if not is_on)])}"

    def _instruction(self, instruction: Any) -> str:
        self.expressions.recent = set()
        attributes: list[str] = []
        if isinstance(instruction, MultiAssignmentBase):
            text = self._assignment(instruction)
            kinds = {type(atomicity) for atomicity in instruction.atomicity}
            attributes += ["atomic"] if AtomicUpdate in kinds else ["atomic=init"] if AtomicInit in kinds else []
        elif isinstance(instruction, lp.BarrierInstruction):
            text = f"... {instruction.synchronization_kind[0]}barrier"
            attributes.append(f"mem_kind={instruction.mem_kind}")
        elif isinstance(instruction, lp.NoOpInstruction) or (
                isinstance(instruction, lp.CInstruction) and not instruction.code.strip(" \t\n;")):
            text = "... nop"
        elif isinstance(instruction, lp.CInstruction):
            text = self.expressions.externals.snippet(self.expressions, instruction)
        else:
            raise UnsupportedError(f"a {type(instruction).__name__} has no equivalent")
        return f"{text} {{{', '.join([*self._attributes(instruction), *attributes])}}}"

    def _assignment(self, instruction: Any) -> str:
        writer, (targets, value) = self.expressions, self._sides(instruction)
        function = writer.functions.find(value) if isinstance(value, p.Call) else None
        if is_external(function) and needs_statement(writer, function, instruction):
            return writer.externals.call_statement(writer, instruction)
        dtypes = [self.types.of(target) for target in targets]
        values = writer.visit_values(value, dtypes)
        is_spread = not isinstance(function, lp.CallableKernel) and len(values) == sum(
            len(numbers_of(dtype)) for dtype in dtypes)
        left, right = [], [] if is_spread else values
        for target in targets:
            for place, part in writer.visit_stores(target, values if is_spread else None):
                left.append(place.text)
                if part and place.dtype == INT8 and self.types.of(target) == BOOL and not is_integer(part.dtype):
                    right.append(cast(part, BOOL))
                elif part:
                    right.append(cast(part, INT32) if self._is_left_open(target, place.dtype) else part)
        if not is_spread:
            writer.addressed.update(instruction.assignee_var_names())
        return f"{', '.join(left)}{' = ' if left else ''}{', '.join(part.text for part in right)}"

    def _is_left_open(self, target: Any, dtype: Type) -> bool:
        """Whether the importer infers the type of a temporary, which keeps arithmetic on inames exact."""
        temporary = self.kernel.temporary_variables.get(getattr(getattr(target, "aggregate", target), "name", ""))
        return dtype == INT32 and temporary is not None and temporary.dtype in (None, lp.auto)

    def _sides(self, instruction: Any) -> tuple[Any, Any]:
        """A call from Fortran has no left side, and passes its results as arguments."""
        call = instruction.expression
        callee = None if instruction.assignees else self.expressions.functions.find(call)
        if not isinstance(callee, lp.CallableKernel) or len(call.parameters) != len(callee.subkernel.args):
            return instruction.assignees, call
        pairs = list(zip(call.parameters, callee.subkernel.args, strict=True))
        return ([actual for actual, formal in pairs if formal.is_output],
                type(call)(call.function, tuple(actual for actual, formal in pairs if formal.is_input)))

    def _unsynchronized(self, instruction: Any) -> set[tuple[str, str]]:
        pairs = set(instruction.no_sync_with)
        if any(pattern.startswith("write_race") and fnmatchcase(f"write_race({instruction.id})", pattern)
               for pattern in self.kernel.silenced_warnings):
            pairs.add((instruction.id, "any"))
        # `save_and_reload_temporaries` also saves the private values of idle work-items, which nobody has written.
        saved = re.fullmatch(r"(\w+)\.save(_\d+)?", instruction.id)
        temporary = saved and self.kernel.temporary_variables.get(saved[1])
        if temporary and temporary.address_space == lp.AddressSpace.PRIVATE:
            pairs |= {(writer, "any") for writer in self.kernel.writer_map().get(temporary.name, ())}
        return pairs

    def _later_writers(self, instruction: Any) -> set[str]:
        """The only writers of the arguments just read, where they stand below. Python loopy runs them first."""
        if instruction.depends_on_is_final:
            return set()
        only = {writer for name in self.expressions.recent
                if name in self.kernel.arg_dict and len(self.writers.get(name, ())) == 1
                for writer in self.writers[name]}
        return {writer for writer in only - instruction.depends_on if self.rows[writer] > self.rows[instruction.id]
                and instruction.id not in self.kernel.recursive_insn_dep_map()[writer]}

    def _attributes(self, instruction: Any) -> Iterator[str]:
        if any(getattr(order, "instances_rel", None) is not None for order in instruction.happens_after.values()):
            raise UnsupportedError("a dependency between chosen instances (instances_rel) has no equivalent")
        yield f"id={self.ids[instruction.id]}"
        yield f"inames={':'.join(sorted(instruction.within_inames, key=lambda iname: self.places.get(iname, 0)))}"
        # A condition that reads no array may be what keeps the others within bounds.
        conditions = sorted((self.expressions.visit(test, INT32).at(Level.OR) for test in instruction.predicates),
                            key=lambda text: (text.count("["), text))
        after = sorted(self.ids[other] for other in instruction.depends_on | self._later_writers(instruction)
                       if other in self.ids)
        if after or instruction.depends_on_is_final:
            yield f"dep={'*' if instruction.depends_on_is_final else ''}{':'.join(after)}"
        lists = {"if": conditions, "tags": string_tags(instruction.tags),
                 "nosync": sorted(f"{self.ids[other]}@{scope}" for other, scope in self._unsynchronized(instruction)
                                  if other in self.ids),
                 "groups": sorted(map(self.groups.__getitem__, instruction.groups)),
                 "conflicts": sorted(map(self.groups.__getitem__, instruction.conflicts_with_groups))}
        yield from (f"{key}={':'.join(words)}" for key, words in lists.items() if words)
        if instruction.priority:
            yield f"priority={instruction.priority}"
