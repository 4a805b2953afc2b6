"""Calls a client's C: its functions, its symbols and its snippets.

The kernel calls small C functions that are written here, and compiled together with the client's preambles. They take
only real numbers and addresses, so the kernel need not know the client's types, macros or calling conventions.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import loopy as lp
import numpy as np
import pymbolic.primitives as p
from constantdict import constantdict
from loopy.kernel.function_interface import get_arg_descriptor_for_expression
from loopy.symbolic import SubArrayRef
from pymbolic.mapper.stringifier import PREC_NONE

from ..errors import UnsupportedError
from . import preambles
from .arithmetic import Level, Type, Written, cast
from .functions import signature_of
from .glue import C_TYPES, Glue, passed_type
from .names import check_name, opaque_name, type_name

if TYPE_CHECKING:
    from .expressions import ExpressionWriter

_HIDDEN = '__attribute__((visibility("hidden")))'


def _has_own(function: Any, method: str) -> bool:
    return getattr(type(function), method) is not getattr(lp.ScalarCallable, method)


def _has_state(dtypes: Sequence[Type]) -> bool:
    """Whether a function with such parameters is unlikely to be pure."""
    return not dtypes or any(dtype is not None and opaque_name(dtype) for dtype in dtypes)


def needs_statement(writer: ExpressionWriter, function: Any, instruction: Any) -> bool:
    """Whether an instruction's call is more than a function of numbers."""
    targets, operands = instruction.assignees, instruction.expression.parameters
    return (not targets or any(isinstance(node, SubArrayRef) for node in (*targets, *operands))
            or (isinstance(instruction, lp.CallInstruction) and _has_own(function, "emit_call_insn"))
            or _has_state([writer.types.of(operand) for operand in operands]))


class Externals:
    """With `is_linked`, the client has brought compiled code for the functions that need no C around them."""

    def __init__(self, unit: Any, is_linked: bool) -> None:
        self.unit, self.is_linked = unit, is_linked
        self.is_opencl = isinstance(unit.target, lp.OpenCLTarget)
        self.kernels: list[Any] = []
        self.called: dict[int, Any] = {}
        self.names: dict[tuple[Any, ...], str] = {}
        self.plain: dict[str, str] = {}
        self.prototypes: dict[str, str] = {}
        self.definitions: list[str] = []
        #: The `function` blocks of the C functions that get addresses.
        self.blocks: list[str] = []

    def c_code(self, more: str = "") -> str:
        """What must be compiled with the kernel, which mostly is nothing. `more` can use the preambles too."""
        if not self.definitions and not more:
            return ""
        given = preambles.collect(self.kernels, self.called.values(), self.unit.target)
        missing = [line for name, line in self.prototypes.items() if "#include" not in given and name not in given]
        return preambles.as_c(given, "".join([*missing, *self.definitions, more]), self.is_opencl)

    def read_symbol(self, writer: ExpressionWriter, dtype: np.dtype[Any], text: str) -> Written:
        return self._pure(Glue(writer, self.is_opencl), "symbol", f"loopy_entry->r0 = {text};", [dtype])[0]

    def call(self, writer: ExpressionWriter, node: Any) -> list[Written]:
        """The results of a function of numbers."""
        function = self._specialize(writer, node)
        dtypes, results = signature_of(function)
        if not results or len(dtypes) != len(node.parameters):
            raise UnsupportedError(f"the function '{function.name}' has no types for its arguments and its result")
        if _has_state(dtypes) and not self.is_linked:
            raise UnsupportedError(f"the function '{function.name}' may have effects, so it must be a whole right side")
        name, glue = function.name_in_target or function.name, Glue(writer, self.is_opencl)
        if _has_own(function, "emit_call"):
            text = self._emit(writer, function, node, (), lambda ready: ready.emit_call(
                expression_to_code_mapper=glue, expression=node, target=self.unit.target))
            return self._pure(glue, function.name, f"loopy_entry->r0 = {text};", results[:1])
        operands = [writer.visit_as(operand, dtype) for operand, dtype in zip(node.parameters, dtypes, strict=True)]
        if len(results) == 1 and all(dtype.kind != "c" for dtype in (*dtypes, *results)) and (
                self.is_linked or type(function).__module__.startswith("loopy.target")
                or not preambles.collect([writer.kernel], [function], self.unit.target)):
            what = f"the function '{function.name}'"
            line = (f"extern {check_name(name)}({', '.join(type_name(dtype, what) for dtype in dtypes)}): "
                    f"{type_name(results[0], what)}")
            if self.plain.setdefault(name, line) != line:
                raise UnsupportedError(f"the external function '{name}' is overloaded, which C cannot link")
            writer.declarations[line] = None
            return [Written(f"{name}({', '.join(operand.text for operand in operands)})", Level.ATOM, results[0])]
        values = [*map(glue.pass_value, operands, dtypes), *(f"&loopy_entry->r{k}" for k in range(1, len(results)))]
        self._declare(glue, name, [*map(glue.c_type, dtypes)], results)
        return self._pure(glue, function.name, f"loopy_entry->r0 = {name}({', '.join(values)});", results)

    def call_statement(self, writer: ExpressionWriter, instruction: Any) -> str:
        node, targets = instruction.expression, instruction.assignees
        function, glue = self._specialize(writer, node), Glue(writer, self.is_opencl)
        for place in dict.fromkeys([*(node for node in node.parameters if isinstance(node, SubArrayRef)), *targets]):
            role = "input" if place not in targets else "input, output" if place in node.parameters else "output"
            is_part = isinstance(place, SubArrayRef)
            glue.places[place] = f"({'' if is_part else '*'}{glue.pass_address(writer.visit(place, None), role)})"
            element = place.subscript if is_part else place
            writer.addressed.add(getattr(element, "aggregate", element).name)

        def emit(ready: Any) -> Any:
            means = {"target": self.unit.target, "expression_to_code_mapper": glue}
            call, is_returned = (ready.emit_call_insn(insn=instruction, **means)
                                 if isinstance(instruction, lp.CallInstruction)
                                 else (ready.emit_call(expression=node, **means), True))
            return p.Variable(f"{glue.places[targets[0]]} = {self._print(call)}") if is_returned else call

        code = self._emit(writer, function, node, targets, emit) + ";"
        if not _has_own(function, "emit_call_insn"):
            self._declare(glue, function.name_in_target or function.name,
                          [glue.c_type(dtype) + " *" * isinstance(operand, SubArrayRef) for operand, dtype
                           in zip(node.parameters, signature_of(function)[0], strict=False)], signature_of(function)[1])
        # An emitted call may name sizes as they stand.
        glue.pass_names(code[code.index("("):], {iname: p.Variable(iname) for iname in instruction.within_inames}, (),
                        frozenset())
        return self._statement(glue, function.name, code)

    def snippet(self, writer: ExpressionWriter, instruction: Any) -> str:
        glue = Glue(writer, self.is_opencl)
        inames = {**{iname: p.Variable(iname) for iname in instruction.within_inames}, **dict(instruction.iname_exprs)}
        glue.pass_names(instruction.code, inames, instruction.assignees, frozenset(instruction.read_variables))
        return self._statement(glue, "snippet", instruction.code)

    def _specialize(self, writer: ExpressionWriter, node: Any) -> Any:
        function = writer.functions.specialize(node, [writer.types.of(operand) for operand in node.parameters])
        if function is None:
            raise UnsupportedError(f"the function '{writer.functions.name_of(node)}' needs the types of its arguments")
        self.called[id(function)] = function
        return function

    def _print(self, expression: Any) -> str:
        return str(self.unit.target.get_device_ast_builder().get_c_expression_to_code_mapper()(expression, PREC_NONE))

    def _emit(self, writer: ExpressionWriter, function: Any, node: Any, targets: Sequence[Any], emit: Any) -> str:
        """The C that `emit` has the function write, once that knows the shapes of what it gets."""
        places = [*enumerate(node.parameters), *((-1 - position, target) for position, target in enumerate(targets))]
        try:
            shapes = {key: get_arg_descriptor_for_expression(writer.kernel, place) for key, place in places}
            ready = function.with_descrs(constantdict(shapes), writer.functions.context)[0]
            return self._print(emit(ready.copy(name_in_target=ready.name_in_target or ready.name)))
        except UnsupportedError:
            raise
        except Exception as error:
            raise UnsupportedError(f"the function '{function.name}' cannot emit its call without Python loopy's code "
                                   f"generator: {error!r}") from error

    def _declare(self, glue: Glue, name: str, parameters: Sequence[str], results: Sequence[Type]) -> None:
        """For a function that no preamble declares."""
        result, *others = [*map(glue.c_type, results)] or ["void"]
        self.prototypes[name] = f"{result} {name}({', '.join([*parameters, *(f'{t} *' for t in others)]) or 'void'});\n"

    def _name(self, glue: Glue, wanted: str, code: str) -> tuple[str, bool]:
        """The name of a C function, and whether it has yet to be defined."""
        key = code, *glue.before, *((dtype, role) for dtype, _, role in glue.parameters)
        is_new = key not in self.names
        if is_new:
            self.names[key] = re.sub(r"\W", "_", f"external{len(self.names)}_{wanted}", flags=re.ASCII)
        return self.names[key], is_new

    def _statement(self, glue: Glue, wanted: str, code: str) -> str:
        name, is_new = self._name(glue, wanted, code)
        if is_new:
            head = ", ".join(map(" ".join, glue.c_parameters())) or "void"
            self.definitions.append("\n".join([f"{_HIDDEN} void {name}({head}) {{", *glue.before, "{", code, "}",
                                               *glue.after, "}\n"]))
            formals = [f"  arg p{position}: {dtype.name}" + (f"[?] {{{role}}}" if role else "")
                       for position, (dtype, _, role) in enumerate(glue.parameters)]
            self.blocks.append("\n".join([f"function {name}", *formals, "  option external", "begin", "end\n"]))
        inputs = ", ".join(text for _, text, role in glue.parameters if role != "output")
        outputs = ", ".join(text for _, text, role in glue.parameters if "output" in role)
        return f"{outputs}{' = ' if outputs else ''}{name}({inputs})"

    def _pure(self, glue: Glue, wanted: str, code: str, results: Sequence[np.dtype[Any]]) -> list[Written]:
        """Each real number among the results has an `extern` function. The first one computes all of them.

        The others find theirs in a table of recent calls, since the lanes of a vector take turns between them.
        """
        name, is_new = self._name(glue, wanted, code)
        numbers = [(f"r{k}{part}" if self.is_opencl else f"r{k}", dtype, part)
                   for k, dtype in enumerate(results) for part in ((".real", ".imag") if dtype.kind == "c" else [""])]
        if is_new:
            self._define_pure(glue, name, code, results, numbers)
        formals = ", ".join(dtype.name for dtype, _, _ in glue.parameters)
        actuals = ", ".join(text for _, text, _ in glue.parameters)
        calls = []
        for position, (_, dtype, _) in enumerate(numbers):
            glue.writer.declarations[f"extern {name}_{position}({formals}): {passed_type(dtype).name}"] = None
            calls.append(Written(f"{name}_{position}({actuals})", Level.ATOM, passed_type(dtype)))
        return [Written(f"complex({calls.pop(0).text}, {calls.pop(0).text})", Level.ATOM, dtype) if dtype.kind == "c"
                else cast(calls.pop(0), dtype) for dtype in results]

    def _define_pure(self, glue: Glue, name: str, code: str, results: Sequence[np.dtype[Any]],
                     numbers: Sequence[tuple[str, np.dtype[Any], str]]) -> None:
        parameters = glue.c_parameters()
        head, count = ", ".join(map(" ".join, parameters)), len(parameters) + 1
        fields = " ".join(f"{glue.c_type(dtype)} r{k};" for k, dtype in enumerate(results))
        lines = [f"struct {name} {{ uint64_t key[{count}]; {fields} }};",
                 f"static struct {name} *{name}(int loopy_is_first{', ' * bool(head)}{head}) {{",
                 f"static _Thread_local struct {name} loopy_recent[64];",
                 f"uint64_t loopy_key[{count}] = {{1}}, loopy_hash = 0;",
                 *(f"memcpy(&loopy_key[{k}], &{parameter}, sizeof {parameter}); "
                   f"loopy_hash = (loopy_hash + loopy_key[{k}]) * 0x9E3779B97F4A7C15u;"
                   for k, (_, parameter) in enumerate(parameters, 1)),
                 f"struct {name} *loopy_entry = &loopy_recent[loopy_hash >> 58];",
                 "if (loopy_is_first || memcmp(loopy_entry->key, loopy_key, sizeof loopy_key)) {",
                 "memcpy(loopy_entry->key, loopy_key, sizeof loopy_key);", *glue.before, code, "}",
                 "return loopy_entry;", "}"]
        passed = "".join(f", {parameter}" for _, parameter in parameters)
        for position, (field, dtype, part) in enumerate(numbers):
            c_type, select = C_TYPES[passed_type(dtype).name], f"__{part[1:]}__ " * bool(part and not self.is_opencl)
            lines.append(f"{_HIDDEN} {c_type} {name}_{position}({head or 'void'}) "
                         f"{{ return ({c_type}){select}{name}({int(position == 0)}{passed})->{field}; }}")
        self.definitions.append("\n".join(lines) + "\n")
