"""Lists the points of sets in isl's syntax one by one, without isl."""

import ast
import itertools
import math
import re

MAX_POINTS = 20_000


class Unknown(Exception):
    """The answer depends on data, or there are too many points."""


def combine(*weighted):
    """A linear form maps names to coefficients, and 1 to the constant."""
    total = {}
    for weight, form in weighted:
        for key, value in form.items():
            total[key] = total.get(key, 0) + weight * value
    return {key: value for key, value in total.items() if value}


class Domain:
    """`cases` is a union of conjunctions of forms that are not negative. A floor is one more unknown."""

    def __init__(self, text):
        parameters, _, body = text.rstrip("} ").partition("{")
        self.parameters = re.findall(r"\w+", parameters)
        self.cases = []
        for piece in body.split(";"):
            head, _, facts = piece.partition(":")
            entries = head.strip()[1:-1].split(",")
            self.inames = [entry.split()[0] for entry in entries]
            facts = re.sub(r"exists \(([^:]*):", lambda m: "(" + "".join(
                f"{entry} and " for entry in m[1].split(",") if "=" in entry), facts)
            facts = " and ".join([f"({facts.strip() or 'true'})", *(entry for entry in entries if "=" in entry)])
            self.cases += self.parse(ast.parse(facts.replace(" = ", " == ").replace(" mod ", " % "), mode="eval").body)

    def parse(self, node):
        if isinstance(node, ast.Name):
            return [[]] if node.id == "true" else []
        if isinstance(node, ast.BoolOp):
            parts = [self.parse(value) for value in node.values]
            return sum(parts, []) if isinstance(node.op, ast.Or) else [sum(p, []) for p in itertools.product(*parts)]
        facts = []
        sides = [self.linear(side, facts) for side in (node.left, *node.comparators)]
        for op, (a, b) in zip(node.ops, itertools.pairwise(sides), strict=True):
            gap = {1: isinstance(op, ast.Lt | ast.Gt)}
            signs = {ast.Eq: (1, -1), ast.Lt: (1,), ast.LtE: (1,), ast.Gt: (-1,), ast.GtE: (-1,)}[type(op)]
            facts += [combine((sign, b), (-sign, a), (-1, gap)) for sign in signs]
        return [facts]

    def linear(self, node, facts):
        def floor(dividend, divisor):
            quotient = {f"floor({sorted(dividend.items(), key=str)}/{divisor})": 1}
            rest = combine((1, dividend), (-divisor, quotient))
            facts.extend([rest, combine((divisor - 1, {1: 1}), (-1, rest))])
            return quotient, rest

        match node:
            case ast.Constant():
                return {1: node.value}
            case ast.Name():
                return {node.id if node.id in self.inames + self.parameters else f"{node.id} of {id(self)}": 1}
            case ast.UnaryOp():
                return combine((-1, self.linear(node.operand, facts)))
            case ast.Call():
                return floor(self.linear(node.args[0].left, facts), node.args[0].right.value)[0]
        a, b = self.linear(node.left, facts), self.linear(node.right, facts)
        match node.op:
            case ast.Mod():
                return floor(a, b[1])[1]
            case ast.Mult():
                return combine((a[1], b))
        return combine((1, a), (1 if isinstance(node.op, ast.Add) else -1, b))


def bounds_by_name(forms, names):
    """Fourier-Motzkin elimination: the forms that bound each name in terms of those before it, or None if empty."""
    levels = []
    for name in reversed(names):
        tightest = {}
        for form in forms:
            terms = sorted((key, value) for key, value in form.items() if key != 1)
            divisor = math.gcd(*(value for _, value in terms)) or 1
            key = tuple((key, value // divisor) for key, value in terms)
            tightest[key] = min(tightest.get(key, math.inf), form.get(1, 0) // divisor)
        forms = [dict(key) | {1: constant} for key, constant in tightest.items()]
        lower, upper = ([form for form in forms if sign * form.get(name, 0) > 0] for sign in (1, -1))
        if len(lower) * len(upper) > 400:
            raise Unknown
        levels.insert(0, (name, lower, upper))
        forms = [form for form in forms if name not in form]
        forms += [combine((-b[name], a), (a[name], b)) for a in lower for b in upper]
    return levels if all(form.get(1, 0) >= 0 for form in forms) else None


def list_points(domains, inames, sizes):
    """The values of `inames` at the points that all `domains` have in common."""
    names = [iname for domain in domains for iname in domain.inames]
    if any(key not in names and key not in sizes for domain in domains for key in domain.parameters):
        raise Unknown
    found, values = set(), {1: 1}

    def rest(form, name):
        return sum(value * values[key] for key, value in form.items() if key != name)

    def visit(levels):
        if not levels:
            found.add(tuple(values[iname] for iname in inames))
            return
        name, lower, upper = levels[0]
        if not lower or not upper or len(found) > MAX_POINTS:
            raise Unknown
        first = max(-(rest(form, name) // form[name]) for form in lower)
        for value in range(first, min(rest(form, name) // -form[name] for form in upper) + 1):
            values[name] = value
            visit(levels[1:])

    for case in itertools.product(*(domain.cases for domain in domains)):
        forms = [combine(*((value, {1: sizes[key]} if key in sizes else {key: 1}) for key, value in form.items()))
                 for part in case for form in part]
        hidden = sorted({key for form in forms for key in form} - {1, *names})
        if (levels := bounds_by_name(forms, names + hidden)) is not None:
            visit(levels)
    return found
