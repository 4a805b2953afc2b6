"""Writes the names, calls and reductions in pymbolic's expressions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import loopy as lp
import pymbolic.primitives as p
from loopy import symbolic
from loopy.kernel.array import VectorArrayDimTag
from loopy.library.reduction import ReductionOpFunction
from pymbolic.mapper.substitutor import make_subst_func

from ..errors import UnsupportedError
from . import aggregates, functions, literals
from .arithmetic import (
    BOOL,
    FLOAT64,
    INT8,
    INT32,
    INT64,
    Level,
    Type,
    Written,
    balance,
    cast,
    is_integer,
    literal_type,
    real_part,
)
from .externals import Externals
from .inference import Types
from .names import check_name, fresh_name, numpy_type, string_tags
from .operators import OperatorWriter

#: The operands that are in the context of their operator, besides those of sums and products.
_TAKE_CONTEXT = {p.Quotient: ("numerator", "denominator"), p.Power: ("base", "exponent"), p.If: ("then", "else_"),
                 p.CommonSubexpression: ("child",), symbolic.TypeCast: ("child",)}


def _list(operands: Iterable[Written]) -> str:
    return ", ".join(operand.text for operand in operands)


class ExpressionWriter(OperatorWriter):
    """Also collects the rules, functions and variables that the expressions use."""

    def __init__(self, types: Types, callees: list[str], externals: Externals) -> None:
        super().__init__(types)
        self.kernel = kernel = types.kernel
        self.functions, self.callees, self.externals = types.functions, callees, externals
        self.taken = {*types.variables, *types.inames, *kernel.substitutions, *self.functions.table}
        self.aggregates = aggregates.Aggregates(kernel, types.variables, self.taken)
        #: The lines of the kernel's rules, and those that declare combiners and external functions.
        self.rules: list[str] = []
        self.declarations: dict[str, None] = {}
        self.used: set[str] = set()
        #: What has been named since this was last emptied.
        self.recent: set[str] = set()
        #: The variables that must have exactly their inferred type, since a call gets or gives them.
        self.addressed: set[str] = set()
        self.is_size = False
        self.counts = self._find_counts() if self.has_byte_bools else set()
        self.reduced: set[str] = set()
        #: The offsets that are added to subscripts, since they count from the first element that is passed.
        self.shifts: Mapping[str, Any] = {}
        #: The words of the field that was written last.
        self.words: list[Written] = []
        #: The types that the parameters of the rule being written have in C.
        self.parameters: Mapping[str, Type] = {}
        self.scalars: dict[str, Written] = {}
        self.uses: dict[tuple[Any, ...], tuple[str, Type, set[str]]] = {}
        self.versions: dict[str, dict[str, str]] = {}
        self.methods |= {
            p.Variable: self._variable, p.Subscript: self._subscript, symbolic.LinearSubscript: self._linear,
            p.Lookup: self._lookup, symbolic.SubArrayRef: self._subarray, p.Call: self._call, p.Min: self._extremum,
            p.Max: self._extremum, symbolic.Reduction: self._reduction}

    def _find_counts(self) -> set[str]:
        """The temporaries that are `bool` to Python loopy, and may hold more than a truth value."""
        flags = {name for name in self.kernel.temporary_variables if self.types.variables[name] == BOOL}
        counts, passed = set(), set()
        for instruction in self.kernel.instructions if flags else ():
            if not isinstance(instruction, lp.Assignment):
                passed |= instruction.dependency_names()
            elif not isinstance(instruction.expression, (p.Comparison, p.LogicalAnd, p.LogicalOr, p.LogicalNot)):
                counts.update(instruction.assignee_var_names())
        return (counts & flags) - passed

    def write_index(self, node: Any) -> str:
        outer = self.is_subscript, self.part
        self.is_subscript, self.part = True, None
        text = self.visit(p.Variable(node) if isinstance(node, str) else node, INT32).text
        self.is_subscript, self.part = outer
        return text

    def write_size(self, node: Any) -> str:
        """An extent, a stride or an offset, in which there are no casts."""
        self.is_size = True
        text = self.write_index(node)
        self.is_size = False
        return text

    def visit_parts(self, node: Any, dtype: Type) -> list[Written]:
        """One scalar for each part of `dtype`."""
        outer, written = self.part, []
        for part in aggregates.numbers_of(dtype):
            self.part = part
            written.append(self.visit(node, literal_type(self.part_of(dtype))))
        self.part = outer
        return written

    def visit_values(self, node: Any, dtypes: Sequence[Type]) -> list[Written]:
        """A right side for targets of these types."""
        name = self.functions.name_of(node) if isinstance(node, p.Call) else ""
        function = self.functions.find(node) if name else None
        if name in self.kernel.substitutions:
            return self.visit_parts(node, dtypes[0])
        if isinstance(node, tuple) or name == "make_tuple":
            values = node if isinstance(node, tuple) else node.parameters
            return [part for pair in zip(values, dtypes, strict=True) for part in self.visit_parts(*pair)]
        if functions.is_external(function):
            return self.externals.call(self, node)
        if isinstance(function, lp.CallableKernel) or aggregates.GENERATOR.fullmatch(name) or len(dtypes) != 1:
            return [self.visit(node, None)]
        return self.visit_parts(node, dtypes[0])

    def _name(self, node: Any, name: str) -> str:
        return name if type(node) is p.Variable else "$".join([name, *string_tags(getattr(node, "tags", ()))])

    def _variable(self, node: Any, context: Type) -> Written:
        name = node.name
        if name in self.parameters:
            return Written(name, Level.ATOM, self.parameters[name])
        if name in self.types.variables:
            if self.is_subscript or self.part is not None or type(node) is not p.Variable:
                return self._element(node, ())
            self.recent.add(name)
            return self.scalars.get(name) or self.scalars.setdefault(name, self._element(node, ()))
        if name in self.types.inames:
            dtype = self.types.index_type
            return Written(name, Level.ATOM, INT32) if self.is_subscript else cast(
                Written(name, Level.ATOM, INT32), dtype)
        if name in self.kernel.substitutions:
            return self._apply(node, (), context)
        if name in literals.NAMED:
            return literals.write_typed(literals.NAMED[name].item(), literals.NAMED[name].dtype)
        if symbol := self.functions.find_symbol(name):
            return self.externals.read_symbol(self, *symbol)
        raise UnsupportedError(f"'{name}' is no variable, and no mangler knows it")

    def _element(self, array: Any, indices: Sequence[Any], is_linear: bool = False) -> Written:
        name = array.name
        dtype = INT8 if name in self.counts else self.part_of(self.types.variables.get(name))
        self.recent.add(name)
        self.used.add(name)
        if name in self.shifts:
            if not is_linear:
                terms = self.flat_terms(name, indices)
                is_linear = len(terms) != 1 or terms[0].children[0] != 1
                indices = [p.Sum(terms)] if is_linear else indices
            indices = [p.Sum((indices[0], self.shifts[name]))]

        def access(name: str, indices: Sequence[Any], dtype: Type) -> Written:
            inside = ", ".join(map(self.write_index, indices))
            return Written(self._name(array, name) + (f"[[{inside}]]" if is_linear else inside and f"[{inside}]"),
                           Level.ATOM, dtype)

        if name in self.aggregates.words:
            assert dtype is not None
            length = self.aggregates.length(name)
            self.words = [access(name, [p.Sum((p.Product((length, indices[0])), word))] if is_linear
                                 else [*indices, word], self.aggregates.words[name])
                          for word in self.aggregates.words_of(name, self.part or 0)]
            return aggregates.join_words(dtype, self.words)
        if name in self.aggregates.names:
            name = self.aggregates.names[name][self.part or 0]
        elif self.is_size or (self.is_subscript and getattr(dtype, "kind", "") == "u"
                              and name in self.kernel.all_params()):
            dtype = INT64
        return access(name, indices, dtype)

    def visit_stores(self, target: Any, values: list[Written] | None) -> Iterator[tuple[Written, Written | None]]:
        """Each scalar that `target` is made of, with its value. That is taken from the front of `values`."""
        dtype, root = self.types.of(target), target
        while hasattr(root, "aggregate"):
            root = root.aggregate
        for part in aggregates.numbers_of(dtype):
            self.part = part
            place, value = self.visit(target, None), values.pop(0) if values else None
            self.part = None
            word = self.aggregates.words.get(getattr(root, "name", ""))
            if word is None or place.dtype is None or place.dtype == word:
                yield place, value
            elif value is None:
                raise UnsupportedError(f"a call cannot assign to '{target}', whose fields differ in type")
            else:
                yield from zip(self.words, aggregates.split_words(value, place.dtype, word), strict=True)

    def _subscript(self, node: Any, context: Type) -> Written:
        if not isinstance(node.aggregate, p.Variable) or node.aggregate.name not in self.types.variables:
            raise UnsupportedError(f"'{node}' subscripts something that is no variable")
        return self._element(node.aggregate, node.index_tuple)

    def _linear(self, node: Any, context: Type) -> Written:
        return self._element(node.aggregate, [node.index], True)

    def _lookup(self, node: Any, context: Type) -> Written:
        whole = self.types.of(node.aggregate)
        if whole is None:
            raise UnsupportedError(f"the field '{node}' (Lookup) is of a value whose type is not known")
        field, first = aggregates.field_of(whole, node)
        self.part_of(field)
        outer, self.part = self.part, first + (self.part or 0 if aggregates.is_aggregate(field) else 0)
        written = self.visit(node.aggregate, context)
        self.part = outer
        return written

    def _subarray(self, node: Any, context: Type) -> Written:
        element = self.visit(node.subscript, context)
        swept = ", ".join(iname.name for iname in node.swept_inames)
        self.addressed.add(node.subscript.aggregate.name)
        return element._replace(text=f"[{swept}]: {element.text}") if swept else element

    @contextmanager
    def _within_rule(self, names: Sequence[str], inferred: Sequence[Type], actual: Sequence[Type]) -> Iterator[None]:
        outer, self.parameters = self.parameters, dict(zip(names, actual, strict=False))
        with self.types.within_rule(dict(zip(names, inferred, strict=False))):
            yield
        self.parameters = outer

    def _apply(self, use: Any, operands: Sequence[Any], context: Type) -> Written:
        """A rule that needs other casts for other uses gets a version for each, or is expanded."""
        rule = self.kernel.substitutions[use.name]
        inferred = [self.type_of(operand) for operand in operands]
        if context is not None and any(self._needs_context(operand, context) for operand in operands):
            actuals = dict(zip(rule.arguments, operands, strict=True))
            return self.visit(symbolic.SubstitutionMapper(make_subst_func(actuals))(rule.expression), context)
        arguments = [self.visit_own(operand) for operand in operands]
        actual = [argument.dtype for argument in arguments]
        key = rule.name, context, self.is_subscript, *inferred, *actual
        if key not in self.uses:
            outer, self.recent = self.recent, set()
            with self._within_rule(rule.arguments, inferred, actual):
                body = self.visit(rule.expression, context)
            versions = self.versions.setdefault(rule.name, {})
            if body.text not in versions:
                name = versions[body.text] = fresh_name(rule.name, self.taken) if versions else check_name(rule.name)
                self.rules.append(f"{name}({', '.join(map(check_name, rule.arguments))}) := {body.text}")
            self.uses[key], self.recent = (versions[body.text], body.dtype, self.recent), outer
        name, dtype, names = self.uses[key]
        self.recent |= names
        return Written(f"{self._name(use, name)}({_list(arguments)})", Level.ATOM, dtype)

    def _needs_context(self, argument: Any, context: Type) -> bool:
        """Whether its value may depend on where the rule uses it, as those of plain numbers do."""
        is_whole = is_integer(self.type_of(argument))
        if is_whole and context == INT32:
            return False
        leaves, pending = [], [argument]
        while pending:
            node = pending.pop()
            fields = next((fields for kind, fields in _TAKE_CONTEXT.items() if isinstance(node, kind)), None)
            if isinstance(node, (p.Sum, p.Product)):
                pending += node.children
            elif fields:
                pending += [0] * isinstance(node, p.Quotient) + [getattr(node, field) for field in fields]
            else:
                leaves.append(node)
        names = [getattr(functions.callee_of(leaf) if isinstance(leaf, p.Call) else leaf, "name", "")
                 for leaf in leaves]
        if not any(type(leaf) in (int, float, complex) or name in self.kernel.substitutions
                   for leaf, name in zip(leaves, names, strict=True)):
            return False
        # Arithmetic on inames and sizes gives the same in every context.
        return not is_whole or any(isinstance(leaf, (p.Subscript, p.Call)) or self.type_of(leaf) not in (INT32, INT64)
                                   for leaf in leaves)

    def _reduction(self, node: Any, context: Type) -> Written:
        if not node.inames:
            return self.visit(node.expr, context)
        self.reduced.update(node.inames)
        dtypes = [self.part_of(dtype) for dtype in self.types.of_values(node)]
        name, is_typed = functions.reduction_name(node.operation), all(dtype is not None for dtype in dtypes)
        if isinstance(node.expr, tuple) or len(dtypes) == 1:
            terms = node.expr if isinstance(node.expr, tuple) else [node.expr]
            operands = _list(self.visit_own(term) if name in ("any", "all") else self.visit_as(term, dtype)
                             for term, dtype in zip(terms, dtypes, strict=True))
        else:
            operands = _list(self.visit_values(node.expr, dtypes))
        if not name or (name.startswith("arg") and is_typed):
            name = self._combiner(node.operation, dtypes)
        form = "simul_reduce" if node.allow_simultaneous or self.part is not None else "reduce"
        total = Written(f"{form}({name}, [{', '.join(node.inames)}], {operands})", Level.ATOM,
                        BOOL if name in ("any", "all") else dtypes[0])
        if name in ("sum", "product") and dtypes[0] is not None and dtypes[0].itemsize < 4:
            return self.convert(total._replace(dtype=INT32 if is_integer(dtypes[0]) else None), dtypes[0])
        return total

    def _combiner(self, operation: Any, dtypes: Sequence[Type]) -> str:
        if any(dtype is None for dtype in dtypes):
            raise UnsupportedError(f"the reduction {type(operation).__name__} needs the types of its operands")
        name = fresh_name(f"combine_{len(self.declarations)}", self.taken)
        taken = set(self.taken)
        parameters = [fresh_name(f"{side}_{k}", taken) for side in "ab" for k in range(len(dtypes))]
        with self._within_rule(parameters, [*dtypes, *dtypes], [*dtypes, *dtypes]):
            neutral, body = (_list(map(self.visit_as, values, dtypes))
                             for values in functions.define_reduction(operation, parameters, dtypes, self.functions))
        self.rules.append(f"{name}({', '.join(parameters)}) := {body}")
        self.declarations[f"combiner {name} {{neutral=({neutral})}}"] = None
        return name

    def _extremum(self, node: Any, context: Type) -> Written:
        total, *others = (self.visit(child, context) for child in node.children)
        for other in others:
            *operands, dtype = balance(total, other, self.is_subscript)
            total = self._builtin("minimum" if isinstance(node, p.Min) else "maximum", operands, dtype)
        return total

    def _builtin(self, name: str, operands: Iterable[Written], dtype: Type) -> Written:
        if name in self.kernel.substitutions:
            raise UnsupportedError(f"the rule '{name}' hides the built-in function of that name; rename it")
        return Written(f"{name}({_list(operands)})", Level.ATOM, dtype)

    def _call(self, node: Any, context: Type) -> Written:
        callee, operands = functions.callee_of(node), node.parameters
        if isinstance(callee, ReductionOpFunction):
            steps = [self.visit_as(operand, self.type_of(operands[position % 2])).at(Level.ATOM)
                     for position, operand in enumerate(operands)]
            return Written(functions.write_reduction_step(callee.reduction_op, steps), Level.ATOM, None)
        if not isinstance(callee, p.Variable):
            raise UnsupportedError(f"the call of '{callee}' has no equivalent")
        if callee.name in self.kernel.substitutions:
            return self._apply(callee, operands, context)
        function, name = self.functions.find(node), self.functions.name_of(node)
        if isinstance(function, lp.CallableKernel):
            if name not in self.callees:
                self.callees.append(name)
            dtypes = [formal.dtype and numpy_type(formal.dtype) for formal in function.subkernel.args
                      if formal.is_input]
            return self._builtin(name, (self.visit(operand, literal_type(dtype)) for operand, dtype
                                        in zip(operands, [*dtypes, *[None] * len(operands)], strict=False)), None)
        if functions.is_external(function):
            return self.externals.call(self, node)[0]
        if name in ("indexof", "indexof_vec"):
            return self._flat_index(*operands)
        if name == "dot" or aggregates.result_types(name):
            return self._vector_call(name, node)
        return self._library_call(name, node)

    def _vector_call(self, name: str, node: Any) -> Written:
        if aggregates.CONSTRUCTOR.fullmatch(name):
            dtype = self.type_of(node)
            return self.visit_as(node.parameters[self.part], dtype)
        vectors = [self.visit_parts(operand, self.types.of(operand)) for operand in node.parameters]
        if found := aggregates.GENERATOR.fullmatch(name):
            words = int(found[2])
            count = words + (words // 2 if found[1] == "philox" else words)
            return self._builtin(name, [word for vector in vectors for word in vector][:count], None)
        products = [self._join(a, "*", b, Level.PRODUCT) for a, b in zip(*vectors, strict=True)]
        return Written(" + ".join(product.text for product in products), Level.SUM, products[0].dtype)

    def _library_call(self, name: str, node: Any) -> Written:
        function = self.functions.specialize(node, [self.type_of(operand) for operand in node.parameters])
        dtypes, results = functions.signature_of(function) if function else ([], [])
        dtype = None
        if results and len(dtypes) == len(node.parameters) > 0:
            was_subscript = self.is_subscript
            self.is_subscript &= name in ("min", "max") and results[0].kind == "i"
            operands = [self.visit(operand, INT32) if self.is_subscript else self.visit_as(operand, dtype)
                        for operand, dtype in zip(node.parameters, dtypes, strict=True)]
            self.is_subscript, dtype = was_subscript, dtypes[0]
            if is_integer(dtype) and name not in functions.KEEP_INTEGERS:
                operands, dtype = [cast(operand, FLOAT64) for operand in operands], FLOAT64
            dtype = INT32 if name == "isnan" else real_part(dtype) if name in ("abs", "real", "imag") else dtype
        else:
            operands = [self.visit_own(operand) for operand in node.parameters]
        if name in functions.FORMULAS:
            texts = [operand.at(Level.ATOM) for operand in operands]
            return Written(functions.FORMULAS[name].format(*texts, pi=repr(math.pi)), Level.ATOM, dtype)
        written = self._builtin(check_name(functions.RENAMED.get(name, name)), operands, dtype)
        return cast(written, results[0]) if is_integer(dtype) and is_integer(results[0]) else written

    def flat_terms(self, name: str, indices: Sequence[Any]) -> tuple[Any, ...]:
        axes = self.kernel.get_var_descriptor(name).dim_tags
        strides = [1 if isinstance(axis, VectorArrayDimTag) else getattr(axis, "stride", lp.auto)
                   for axis in axes] if axes else [1] * min(len(indices), 1)
        if any(stride is lp.auto for stride in strides) or len(strides) != len(indices):
            raise UnsupportedError(f"indexof and an offset need fixed strides, which '{name}' does not have")
        return tuple(map(p.Product, zip(strides, indices, strict=True)))

    def _flat_index(self, element: Any) -> Written:
        array = self.kernel.get_var_descriptor(element.aggregate.name)
        if array.offset is lp.auto:
            raise UnsupportedError(f"indexof needs a fixed offset, which '{array.name}' does not have")
        offset = p.Variable(array.offset) if isinstance(array.offset, str) else array.offset or 0
        return self.visit(p.Sum((offset, *self.flat_terms(array.name, element.index_tuple))), INT32)
