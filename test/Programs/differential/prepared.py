"""Reads a transformed kernel back from its exported text, and visits each instance of its instructions.

This checks what the compiler says about the kernel in its new inames: the counts, and the witnesses of races.
"""

import ast
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from points import Domain, Unknown, list_points
from server import Fault

FUNCTIONS = {"minimum": min, "maximum": max, "int32": int, "int64": int}


@dataclass
class Access:
    variable: str
    direction: str
    subscripts: str
    guards: tuple  # the conditions of the conditional expressions around it


@dataclass
class Instruction:
    id: str
    inames: list
    condition: str
    accesses: list


def find_accesses(node, guards=()):
    if isinstance(node, ast.IfExp):
        test = ast.unparse(node.test)
        yield from find_accesses(node.test, guards)
        yield from find_accesses(node.body, (*guards, f"({test})"))
        yield from find_accesses(node.orelse, (*guards, f"(not ({test}))"))
        return
    if isinstance(node, ast.Subscript):
        direction = "store" if isinstance(node.ctx, ast.Store) else "load"
        subscripts = node.slice if isinstance(node.slice, ast.Tuple) else ast.Tuple([node.slice])
        yield Access(node.value.id, direction, ast.unparse(subscripts), guards)
        node = ast.Expr(node.slice)
    elif isinstance(node, ast.Name):
        yield Access(node.id, "store" if isinstance(node.ctx, ast.Store) else "load", "()", guards)
    for child in ast.iter_child_nodes(node):
        yield from find_accesses(child, (*guards, "data") if isinstance(node, ast.BoolOp) else guards)


def select(inames, points, sizes, condition, result):
    """Pairs each point at which `condition` holds with the value of `result` there."""
    point = f"({''.join(iname + ', ' for iname in inames)})"
    names = FUNCTIONS | sizes | {"POINTS": points}
    try:
        return eval(f"[({point}, {result}) for {point} in POINTS if {condition}]", names)
    except NameError:
        raise Unknown from None


def parse_values(text):
    return {key: int(value) for key, value in re.findall(r"(\w+) = (-?\d+)", text)}


class PreparedKernel:
    def __init__(self, text, shared):
        """The text spells out each use of a load, so it overstates the loads of the `shared` variables."""
        self.shared = shared
        head, _, body = text.rpartition("kernel ")[2].partition("\nbegin\n")
        self.is_readable = ":=" not in body and "[[" not in body
        self.domains = [Domain(line) for line in re.findall(r"^  domain (.*)", head, re.M)]
        self.tags = dict(re.findall(r"^  tag (\w+): (\S+)", head, re.M))
        self.spaces = {key: space if kind == "temp" else "global" for kind, keys, space in
                       re.findall(r"^  (arg|temp|const) ([\w, ]+): \w+\[(?:.*space=(\w+))?", head, re.M)
                       for key in keys.split(", ")}
        self.has_aliases = "base_storage" in head
        self.instructions, self.known, loops = [], {}, []
        for line in map(str.strip, body.splitlines()[:-1] if self.is_readable else ()):
            if line.startswith("for "):
                loops.append(line[4:].split(", "))
            elif line == "end":
                loops.pop()
            elif not line.startswith("..."):
                action, _, attributes = line.partition("  {")
                condition = re.search(r"if=(.*?)(, (priority=|tags=|atomic|partial).*)?}", attributes)
                accesses = list(find_accesses(ast.parse(re.sub(r"(?<=\()(and|or)(?=[,)])", "bitwise", action))))
                if condition:
                    accesses += find_accesses(ast.parse(condition[1]), ("data",))
                self.instructions.append(Instruction(
                    re.match(r"id=([\w.-]+)", attributes)[1], sum(loops, []), f"({condition[1]})" if condition else "1",
                    accesses))

    def points(self, inames, sizes):
        key = (*inames, *sizes.items())
        if key not in self.known:
            needed = set(inames)
            for _ in self.domains:
                domains = [domain for domain in self.domains if needed & set(domain.inames)]
                needed.update(*(domain.parameters for domain in domains))
            self.known[key] = list_points(domains if inames else [], inames, sizes)
        return self.known[key]

    def touched(self, instruction, access, sizes):
        condition = " and ".join([instruction.condition, *access.guards])
        return select(instruction.inames, self.points(instruction.inames, sizes), sizes, condition, access.subscripts)

    def count(self, instruction, access, sizes):
        """The accesses of work-items if they move with `l.0`, and else those of whole work groups."""
        inames = instruction.inames
        points = [point for point, _ in select(inames, self.points(inames, sizes), sizes, instruction.condition, "0")]
        tags = [self.tags.get(iname, "") for iname in inames]
        if "l.0" in tags and self.spaces[access.variable] == "global":
            axis = tags.index("l.0")
            elements = dict(select(inames, points, sizes, "1", access.subscripts))
            if any(elements.get((*p[:axis], p[axis] + 1, *p[axis + 1:]), e) != e for p, e in elements.items()):
                return len(points)
            if re.search(rf"\b{inames[axis]}\b", access.subscripts):
                raise Unknown
        return len({tuple(x for x, tag in zip(p, tags, strict=True) if not tag.startswith("l.")) for p in points})

    def tallies(self, sizes):
        """The rows of `memory` and `footprint` that do not depend on data, for sub-groups as large as any group."""
        counts, footprints = Counter(), defaultdict(set)
        unknown = {("memory", key, "load") for key in self.shared}
        for instruction in self.instructions:
            for access in instruction.accesses:
                if self.spaces.get(access.variable) not in ("global", "local"):
                    continue
                row = "memory", access.variable, access.direction
                footprint = "footprint", access.variable, "read" if access.direction == "load" else "write"
                try:
                    counts[row] += self.count(instruction, access, sizes)
                except Unknown:
                    unknown.add(row)
                try:
                    footprints[footprint].update(element for _, element in self.touched(instruction, access, sizes))
                except Unknown:
                    unknown.add(footprint)
                if "data" in access.guards:
                    unknown |= {row, footprint}
        counts.update({key: len(elements) for key, elements in footprints.items()})
        return {key: count for key, count in counts.items() if key not in unknown}

    def instances(self, text, variable, element, sizes):
        """Those that fit one half of a witness, such as `'s0' at i = 1 writes`."""
        name, values = re.match(r"(?:'([^']*)')?", text)[1], parse_values(text)
        direction = "load" if text.endswith("reads") else "store"
        return {(instruction.id, point)
                for instruction in self.instructions if name in (None, instruction.id)
                for access in instruction.accesses if (access.variable, access.direction) == (variable, direction)
                for point, touched in self.touched(instruction, access, sizes)
                if element in (touched, ())
                and values.items() <= dict(zip(instruction.inames, point, strict=True)).items()}

    def check_witness(self, message):
        """Returns whether it could be checked. Two different instances must touch the element, if one is named."""
        claim, _, arguments = message.partition(" when ")
        first, second, variable, subscripts = re.fullmatch(r"race on .*?: (.*) and (.*) (\w+)(\[.*\])?", claim).groups()
        # Lowering saves temporaries across the barriers of reductions only after the export.
        if not self.is_readable or self.has_aliases or variable not in self.spaces or "?" in message:
            return False
        sizes = {"n": 1, "m": 1} | parse_values(arguments)
        element = tuple(map(int, re.findall(r"-?\d+", subscripts or "")))
        try:
            a, b = (self.instances(text, variable, element, sizes) for text in (first, second))
        except Unknown:
            return False
        if not a or not b or len(a | b) < 2:
            raise Fault("false witness", message)
        return True
