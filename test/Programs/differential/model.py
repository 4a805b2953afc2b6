"""The programs that the tester draws, as trees, and their text as kernel files."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

# The body of each, which Python can evaluate too, and whether it commutes. Each has the neutral element 0.
COMBINERS = {"latest": ("b if b != 0 else a", False), "modular": ("(a + b) % 5", True)}


def kind_text(kind):
    return f"segmented({kind.removeprefix('segmented_')})" if kind.startswith("segmented_") else kind


@dataclass(frozen=True)
class Expr:
    """`op` is an operator, a function, or one of lit, name, load, rule, cast, if, reduce, scan and fetch."""

    op: str
    dtype: str  # "int" and "float" are the types of literals
    args: tuple = ()
    name: object = None  # the literal, the variable, the rule or the kind of reduction
    loop: "Loop | None" = None  # what a reduction runs over
    along: tuple = ()  # the names of the loops that a scan runs along
    is_exclusive: bool = False

    def walk(self):
        yield self
        if self.op == "rule":
            yield from self.name.body.walk()
        for arg in self.args:
            yield from arg.walk()

    def __str__(self):
        args = [str(arg) for arg in self.args]
        match self.op:
            case "lit" | "name":
                return str(self.name)
            case "load":
                return f"{self.name}[{', '.join(args)}]" if args else self.name
            case "rule":
                return f"{self.name.name}({args[0]})"
            case "cast":
                return f"{self.dtype}({args[0]})"
            case "if":
                return f"({args[1]} if {args[0]} else {args[2]})"
            case "reduce":
                is_plain = self.name not in COMBINERS and not self.name.startswith("segmented")
                opening = f"{self.name}(" if is_plain else f"reduce({kind_text(self.name)}, "
                return f"{opening}{self.loop.name}, {', '.join(args)})"
            case "scan":
                return (f"{'exclusive_' * self.is_exclusive}scan({kind_text(self.name)}, [{', '.join(self.along)}], "
                        f"{', '.join(args)})")
            case "fetch":
                return f"atomic_add({', '.join(args)})"
            case "neg":
                return f"(-{args[0]})"
            case "abs" | "real" | "minimum" | "maximum":
                return f"{self.op}({', '.join(args)})"
        return f"({args[0]} {self.op} {args[1]})"


@dataclass(frozen=True)
class Rule:
    name: str  # its parameter is `p`
    body: Expr


@dataclass(frozen=True)
class Loop:
    """Runs `name` over those of the `extent` numbers from `start` on that meet the `constraints`."""

    name: str
    extent: tuple
    start: int = 0
    constraints: tuple = ()
    joined: bool = False  # whether it is in the domain of the loop around it
    body: tuple = ()
    test: Expr | None = None  # the loop ends at the first iteration in which this is false


@dataclass(frozen=True)
class Assignment:
    id: str
    target: Expr
    value: Expr
    condition: Expr | None = None
    atomic: bool = False
    second: Expr | None = None  # the other target of a reduction with two results


@dataclass(frozen=True)
class Call:
    """Passes the last axes of `source` and `target` to a function, which knows them as `v` and `w`."""

    id: str
    target: Expr
    source: Expr
    callee: "Kernel"


@dataclass(frozen=True)
class Barrier:
    id: str


@dataclass
class Variable:
    """An extent is `(a, b, c)`, which stands for `a*n + b*m + c`."""

    kind: str  # arg, temp or const
    dtype: str
    shape: list
    attributes: str = ""
    scope: str | None = None  # the loop in each iteration of which a temporary starts anew
    contents: tuple = ()


@dataclass(frozen=True)
class Kernel:
    name: str
    body: tuple
    variables: dict = field(hash=False)
    cut: int = 0  # if not 0, the text has two kernels to be fused, and the second starts here


def lit(value):
    return Expr("lit", type(value).__name__, name=value)


def name(text):
    return Expr("name", "int32", name=text)


@cache
def promote(a, b):
    if a in ("int", "float"):
        a, b = b, a
    if b == "int" or (b == "float" and np.dtype(a).kind in "fc"):
        return a
    if {a, b} == {"int32", "float32"}:
        return "float32"
    return np.result_type(a, b).name


def binary(op, a, b):
    a, b = (x if isinstance(x, Expr) else lit(x) for x in (a, b))
    is_test = op in ("<", "<=", ">", ">=", "==", "!=", "and", "or")
    return Expr(op, "bool" if is_test else promote(a.dtype, b.dtype), (a, b))


def extent_text(extent):
    terms = [f"{k}*{p}" if k > 1 else p for k, p in zip(extent, "nm", strict=False) if k]
    return " + ".join([*terms, str(extent[2])] if extent[2] or not terms else terms)


def extent_value(extent, sizes):
    return extent[0] * sizes["n"] + extent[1] * sizes["m"] + extent[2]


def statements(nodes, loops=()):
    """Each statement with the loops around it, in the order of the text."""
    for node in nodes:
        if isinstance(node, Loop):
            yield from statements(node.body, (*loops, node))
        else:
            yield node, loops


def expressions(statement):
    match statement:
        case Assignment():
            roots = [statement.target, statement.value, statement.condition, statement.second]
        case Call():
            roots = [statement.target, statement.source]
        case _:
            roots = []
    return [part for root in roots if root for part in root.walk()]


def inner_loops(node):
    """The loops and reductions directly inside a loop or a reduction."""
    def reductions(expr):
        return [expr] if expr.op == "reduce" else [found for arg in expr.args for found in reductions(arg)]

    if isinstance(node, Expr):
        return reductions(node.args[0])
    found = [child for child in node.body if isinstance(child, Loop)]
    return found + [r for child in node.body if isinstance(child, Assignment) for r in reductions(child.value)]


def loop_of(node):
    return node.loop if isinstance(node, Expr) else node


def touched(statement, loops):
    """The variables that a statement uses, and those of them that it writes."""
    parts = expressions(statement)
    parts += [part for loop in loops for constraint in loop.constraints for part in constraint.walk()]
    parts += [part for loop in loops if loop.test for part in loop.test.walk()]
    written = set() if isinstance(statement, Barrier) else {statement.target.name}
    written |= {statement.second.name} if getattr(statement, "second", None) else set()
    written |= {part.args[0].name for part in parts if part.op == "fetch"}
    return {part.name for part in parts if part.op == "load"}, written


def isl_text(expr):
    """isl takes no brackets around a sum that starts a comparison."""
    if not expr.args:
        return str(expr)
    a, b = map(isl_text, expr.args)
    return f"({a} or {b})" if expr.op == "or" else f"{a} { {'%': 'mod', '==': '='}.get(expr.op, expr.op)} {b}"


def domain_lines(parent, outer=()):
    lines = []

    def members(node):
        return [node] + [m for child in inner_loops(node) if loop_of(child).joined for m in members(child)]

    for node in inner_loops(parent):
        if not loop_of(node).joined or not outer:
            loops = [loop_of(member) for member in members(node)]
            facts = []
            for loop in loops:
                end = extent_text(loop.extent) + (f" + {loop.start}".replace("+ -", "- ") if loop.start else "")
                facts += [f"{loop.start} <= {loop.name} < {end}", *map(isl_text, loop.constraints)]
            lines.append(f"domain {{[{', '.join(loop.name for loop in loops)}]: {' and '.join(facts)}}}")
        lines += domain_lines(node, (*outer, node))
    return lines


def body_lines(nodes, earlier, loops=()):
    """A statement depends on just those before it whose order matters."""
    lines = []
    for node in nodes:
        if isinstance(node, Loop):
            inside = body_lines(node.body, earlier, (*loops, node))
            head = f"for {node.name}" + (f" while {node.test}" if node.test else "")
            lines += [head, *("  " + line for line in inside), "end"] if inside else []
            continue
        used, written = touched(node, loops)
        after = [other for other, (u, w) in earlier.items() if u & written or w & used or not w or not written]
        earlier[node.id] = used, written
        attributes = f"id={node.id}, dep=*{':'.join(after)}" + ("" if loops else ", inames=")
        if isinstance(node, Barrier):
            lines.append(f"... gbarrier  {{{attributes}}}")
        elif isinstance(node, Call):
            w, v = (f"[{node.id}{k}]: {e.name}[{', '.join([*map(str, e.args), node.id + k])}]"
                    for k, e in (("w", node.target), ("v", node.source)))
            lines.append(f"{w} = {node.callee.name}({v})  {{{attributes}}}")
        else:
            targets = f"{node.target}, {node.second}" if node.second else node.target
            line = f"{targets} = {node.value}  {{{attributes}{', atomic' if node.atomic else ''}}}"
            lines += [f"if {node.condition}", "  " + line, "end"] if node.condition else [line]
    return lines


def block_text(header, nodes, variables):
    lines = domain_lines(Loop("", (), body=nodes))
    used, rules, kinds = set(), {}, set()
    for statement, loops in statements(nodes):
        used |= touched(statement, loops)[0]
        rules |= {part.name.name: part.name for part in expressions(statement) if part.op == "rule"}
        kinds |= {part.name.removeprefix("segmented_") for part in expressions(statement)
                  if part.op in ("reduce", "scan")}
        if isinstance(statement, Call):
            lines += [f"domain {{[{statement.id}{k}]: 0 <= {statement.id}{k} < {v.shape[0][2]}}}"
                      for k, v in statement.callee.variables.items()]
    is_function = header.startswith("function")
    if not is_function:
        lines += ["arg n, m: int32", "assume n >= 0 and m >= 0"]
    lines.append("option whole_domains")
    for key, variable in variables.items():
        if key in used or is_function:
            shape = f"[{', '.join(map(extent_text, variable.shape))}]" if variable.shape else ""
            rest = f" {{{variable.attributes}}}" if variable.attributes else ""
            rest += f" = {list(variable.contents)}" if variable.contents else ""
            lines.append(f"{variable.kind} {key}: {variable.dtype}{shape}{rest}")
    body = [f"{rule.name}(p) := {rule.body}" for rule in rules.values()] + body_lines(nodes, {})
    for kind in sorted(kinds & COMBINERS.keys()):
        lines.append(f"combiner {kind} {{neutral=0{', commutative' * COMBINERS[kind][1]}}}")
        body.append(f"{kind}(a, b) := {COMBINERS[kind][0]}")
    return "\n".join([header, *("  " + line for line in lines), "begin", *("  " + line for line in body), "end\n"])


def kernel_text(kernel):
    callees = [s.callee for s, _ in statements(kernel.body) if isinstance(s, Call)]
    blocks = [block_text(f"function {callee.name}", callee.body, callee.variables) for callee in callees]
    cut = kernel.cut
    parts = {"_a": kernel.body[:cut], "_b": kernel.body[cut:]} if cut else {"": kernel.body}
    blocks += [block_text(f"kernel {kernel.name}{suffix}", nodes, kernel.variables) for suffix, nodes in parts.items()]
    return "\n".join(blocks)
