"""Draws random kernels. Arrays grow to fit their subscripts, so every kernel is in bounds for all sizes."""

from dataclasses import replace

from model import Assignment, Barrier, Call, Expr, Kernel, Loop, Rule, Variable, binary, lit, name, promote

DTYPES = 4 * ["float32", "int32"] + 2 * ["float64", "int64"] + ["int8", "uint8", "int16", "uint32", "complex64"]
SUM_TYPES = {"int8": "int32", "int16": "int32", "uint8": "uint32"}


def constant(length):
    return 0, 0, length


def fits(extent, room):
    return all(a <= b for a, b in zip(extent, room, strict=True))


def position(loop):
    """The loop's variable, counted from zero."""
    if loop.start == 0:
        return name(loop.name)
    return binary("-" if loop.start > 0 else "+", name(loop.name), abs(loop.start))


def extent_expr(extent):
    return name("n") if extent[0] else name("m") if extent[1] else lit(extent[2])


def real(expr):
    return Expr("real", "float32" if expr.dtype == "complex64" else "float64", (expr,)) if is_complex(expr) else expr


def is_complex(value):
    return value.dtype.startswith("complex")


class KernelDrawer:
    def __init__(self, random, title):
        self.random, self.title = random, title
        self.variables = {}
        self.written = []  # the arguments that are written
        self.ready = []  # the temporaries that have values here
        self.rules = []  # each with the extent of its parameter
        self.numbers = {}
        self.is_function = False
        self.extents = [(1, 0, 0), random.choice([(1, 0, 0), (0, 1, 0)]), constant(random.choice([2, 3, 4, 5, 8, 12]))]
        if self.chance(0.3):
            self.extents[:2] = constant(random.choice([4, 7, 16])), random.choice([(0, 1, 0), constant(3)])
        self.dtypes = random.choices(DTYPES, k=random.choice([1, 1, 2, 3]))
        self.tangle = random.choice([0, 0, 0.15, 0.5])  # how often accesses meet other iterations' writes

    def chance(self, probability):
        return self.random.random() < probability

    def fresh(self, prefix):
        self.numbers[prefix] = self.numbers.get(prefix, -1) + 1
        return f"{prefix}{self.numbers[prefix]}"

    def declare(self, prefix, kind, dtype, shape, **more):
        key = self.fresh(prefix)
        self.variables[key] = Variable(kind, dtype, list(shape), **more)
        return key

    def load(self, key, subscripts):
        variable = self.variables[key]
        for axis, (_, extent) in enumerate(subscripts):
            variable.shape[axis] = tuple(map(max, variable.shape[axis], extent))
        return Expr("load", variable.dtype, tuple(index for index, _ in subscripts), key)

    def argument(self, prefix, rank, dtype=None, attributes=None):
        if attributes is None:
            attributes = "order=F" if rank > 1 and self.chance(0.15) else ""
        dtype = dtype or self.random.choice(self.dtypes)
        return self.declare(prefix, "arg", dtype, [constant(0)] * rank, attributes=attributes)

    def loop(self, loops):
        pick = self.random.choice
        loop = Loop(self.fresh("j" if self.is_function else "i"), pick(self.extents))
        if self.chance(0.1):
            loop = replace(loop, start=pick([-2, 1, 3]))
        i, constraints = name(loop.name), []
        if loops and self.chance(0.25):
            outer = name(pick(loops).name)
            constraints += pick([
                [binary("<=", i, outer)], [binary("<", i, outer)], [binary(">=", i, outer)],
                [binary(">=", i, binary("-", outer, 1)), binary("<=", i, binary("+", outer, 2))],
                [binary("<=", binary("*", lit(2), i), outer)], [binary("<", binary("+", i, outer), 6)],
            ])
        if self.chance(0.1):
            constraints.append(binary("==", binary("%", i, pick([2, 3])), pick([0, 1])))
        if self.chance(0.04):
            constraints.append(binary("or", binary("<", i, pick([1, 2])), binary(">", i, pick([2, 4]))))
        return replace(loop, constraints=tuple(constraints), joined=bool(loops) and self.chance(0.6))

    def subscript(self, loop, loops, plain):
        """An index and the extent that holds it."""
        i, (a, b, c) = position(loop), loop.extent
        form = "plain" if self.chance(plain) else self.random.choice(
            ["shift", "shift", "reverse", "double", "half", "sum", "constant", "wrap", "indirect"])
        match form:
            case "shift":
                shift = self.random.choice([1, 2])
                return binary("+", i, shift), (a, b, c + shift)
            case "reverse":
                last = lit(c - 1) if c else binary("-", extent_expr(loop.extent), 1)
                return binary("-", last, i), loop.extent
            case "double":
                return binary("+", binary("*", lit(2), i), 1), (2 * a, 2 * b, 2 * c)
            case "half":
                return binary("//", i, 2), loop.extent
            case "sum":
                other = self.random.choice(loops)
                return binary("+", i, position(other)), tuple(map(sum, zip(loop.extent, other.extent, strict=True)))
            case "constant":
                return lit(1), constant(2)
            case "wrap":
                return binary("%", binary("+", i, 1), 3), constant(3)
            case "indirect" if not self.is_function and self.chance(0.5):
                return binary("%", self.load(self.argument("x", 1, "int32"), [(i, loop.extent)]), 4), constant(4)
        return i, loop.extent

    def subscripts(self, rank, loops, plain=0.65):
        if not loops:
            return [(lit(0), constant(1))] * rank
        chosen = self.random.sample(loops, rank) if rank <= len(loops) else self.random.choices(loops, k=rank)
        if self.chance(0.7):
            chosen.sort(key=loops.index)
        return [self.subscript(loop, loops, plain) for loop in chosen]

    def temporary(self, loops):
        key = self.random.choice(self.ready)
        subscripts = []
        for room in self.variables[key].shape:
            drawn = [self.subscript(self.random.choice(loops), loops, 0.6) for _ in range(5 if loops else 0)]
            subscripts += [each for each in drawn if fits(each[1], room)][:1]
        return self.load(key, subscripts) if len(subscripts) == len(self.variables[key].shape) else None

    def rule(self, loops):
        index, extent = self.subscript(self.random.choice(loops), loops, 0.7)
        known = [rule for rule, room in self.rules if fits(extent, room)]
        if not known or self.chance(0.3):
            room = (extent[0], extent[1], extent[2] + 2)
            keys = [key for key in self.written if len(self.variables[key].shape) == 1 and self.chance(self.tangle)]
            body = self.load(keys[0] if keys else self.argument("x", 1), [(name("p"), room)])
            known = [Rule(self.fresh("r"), binary(self.random.choice("+*"), body, self.random.choice([2, 3])))]
            self.rules.append((known[0], room))
        return Expr("rule", known[-1].body.dtype, (index,), known[-1])

    def leaf(self, loops):
        if loops and self.chance(0.08):
            return name(self.random.choice(loops).name)
        if self.is_function:
            return self.load("v", self.subscripts(1, loops))
        if self.ready and self.chance(0.5) and (found := self.temporary(loops)):
            return found
        if loops and self.chance(0.12):
            return self.rule(loops)
        if loops and self.chance(0.04):
            contents = tuple(self.random.choices(range(5), k=3))
            key = self.declare("c", "const", "int32", [constant(3)], contents=contents)
            return self.load(key, [(binary("%", position(self.random.choice(loops)), 3), constant(3))])
        inputs = [key for key in self.variables if key[0] == "x"]
        if self.written and self.chance(self.tangle + 0.05):
            key = self.random.choice(self.written)
        elif inputs and self.chance(0.6):
            key = self.random.choice(inputs)
        else:
            key = self.argument("x", self.random.randint(1, max(1, min(len(loops), 2))))
        return self.load(key, self.subscripts(len(self.variables[key].shape), loops))

    def condition(self, loops):
        if not loops or self.chance(0.3):
            return binary(self.random.choice(["<", ">=", "!="]), real(self.leaf(loops)), 1)
        i, j = (name(self.random.choice(loops).name) for _ in range(2))
        tests = [binary("<", i, 3), binary(">=", i, 2), binary("==", binary("%", i, 2), 0), binary("!=", i, 1),
                 binary("<", binary("+", i, j), 5), binary("<=", i, binary("-", lit(4), j)), binary("==", i, 0)]
        if not self.is_function:
            tests.append(binary("<", i, binary("-", name("m"), 1)))
        a, b = self.random.sample(tests, 2)
        return binary(self.random.choice(["and", "or"]), a, b) if self.chance(0.25) else a

    def expression(self, loops, depth):
        pick = self.random.choice
        if depth == 0 or self.chance(0.2):
            return self.leaf(loops)
        a = self.expression(loops, depth - 1)
        match pick(["ring"] * 8 + ["literal"] * 3 + ["divide", "bits", "extreme", "if", "unary", "cast"]):
            case "literal":
                return binary(pick("+-*"), a, pick([2, 3, 4, 0.5]))
            case "divide":
                return binary(pick(["//", "%"]), a, pick([2, 3, 5])) if "int" in a.dtype else binary("/", real(a), 2)
            case "bits" if "int" in a.dtype:
                return binary(pick(["&", "|", "^", "<<", ">>"]), a, pick([1, 2, 3]))
            case "extreme":
                return binary(pick(["minimum", "maximum"]), real(a), real(self.expression(loops, depth - 1)))
            case "if":
                b = self.expression(loops, depth - 1)
                return Expr("if", promote(a.dtype, b.dtype), (self.condition(loops), a, b))
            case "unary" if a.dtype[0] != "u":
                return Expr(pick(["neg", "abs"]), real(a).dtype, (real(a),))
            case "cast":
                return Expr("cast", pick(["int32", "int64", "float32", "float64"]), (real(a),))
        return binary(pick("++-*"), a, self.expression(loops, depth - 1))

    def reduction(self, loops):
        loop = self.loop(loops)
        inside = [*loops, loop]
        is_nested = len(inside) < 3 and self.chance(0.15)
        operand = self.reduction(inside) if is_nested else self.expression(inside, 1)
        kind = self.random.choice(["sum"] * 6 + ["min", "max", "product"])
        operand = operand if kind == "sum" else real(operand)
        if kind == "product":
            operand = binary("-", binary("*", binary("%", Expr("cast", "int32", (operand,)), 2), 2), 1)
        widened = SUM_TYPES if kind == "sum" else {}
        return Expr("reduce", widened.get(operand.dtype, operand.dtype), (operand,), kind, loop)

    def value(self, loops):
        if len(loops) >= 3 or not self.chance(0.3):
            return self.expression(loops, self.random.choice([1, 1, 2]))
        total = self.reduction(loops)
        return binary(self.random.choice("+*"), total, self.leaf(loops)) if self.chance(0.3) else total

    def assign(self, target, value, **more):
        return Assignment(self.fresh("s"), target, value if is_complex(target) else real(value), **more)

    def update(self, target, value):
        """Mostly an increment. Most other forms depend on the order of their iterations."""
        if self.chance(0.65):
            return binary("+", target, value)
        wrapped = binary("%", Expr("cast", "int32", (real(binary("+", binary("*", target, 3), value)),)), 7)
        return self.random.choice([value, wrapped, binary("-", value, target), binary("-", target, value),
                                   binary("maximum", real(target), real(value)),
                                   binary("+", binary("minimum", real(target), 2), value)])

    def store(self, loops):
        value, condition = self.value(loops), self.condition(loops) if self.chance(0.2) else None
        if loops and self.chance(0.06):
            key = self.argument("h", 1, self.random.choice(["int32", "float32"]), "atomic")
            target = self.load(key, self.subscripts(1, loops, 0.3))
            value = binary("+", target, Expr("cast", target.dtype, (real(value),)))
            return self.assign(target, value, condition=condition, atomic=True)
        rank = max(1, len(loops) - self.chance(self.tangle / 2 + 0.1))
        tested = {part.name for part in condition.walk() if part.op == "load"} if condition else ()
        known = [key for key in self.written if len(self.variables[key].shape) == rank and key not in tested]
        if known and self.chance(self.tangle + 0.1):
            key = self.random.choice(known)
        else:
            key = self.argument("y", rank, value.dtype if self.chance(0.7) and value.dtype[0] != "u" else None)
            self.written.append(key)
        target = self.load(key, self.subscripts(rank, loops, 0.95 - self.tangle / 2))
        if rank < len(loops) or self.chance(0.15):
            value = self.update(target, binary("*", self.leaf(loops[:1]), value) if self.chance(0.4) else value)
        elif not condition and self.chance(self.tangle):
            value = binary("+", self.load(key, self.subscripts(rank, loops, 0.3)), value)
        return self.assign(target, value, condition=condition)

    def new_temporary(self, loops, dtype, shape=()):
        return self.declare("t", "temp", dtype, shape, scope=loops[-1].name if loops else None)

    def definition(self, loops):
        """Statements that give a new temporary its value."""
        forms = 2 * ["scalar", "array"] + ["running", "ordered"]
        form = self.random.choice(forms) if len(loops) < 3 else "scalar"
        if form == "scalar":
            value = self.value(loops)
            key = self.new_temporary(loops, value.dtype)
            nodes = [self.assign(self.load(key, []), value)]
            if self.chance(0.15):
                nodes.append(self.assign(self.load(key, []), self.value(loops), condition=self.condition(loops)))
        elif form == "ordered":
            loop = Loop(self.fresh("i"), constant(self.random.choice([3, 4, 7])), joined=self.chance(0.5))
            kind, term = self.random.choice(["argmin", "argmax", "segmented_sum"]), real(self.leaf([*loops, loop]))
            other = name(loop.name) if kind[0] == "a" else binary("%", name(loop.name), 3)
            dtype = term.dtype if kind[0] == "a" else SUM_TYPES.get(term.dtype, term.dtype)
            first, key = self.new_temporary(loops, dtype), self.new_temporary(loops, "int32")
            nodes = [self.assign(self.load(first, []), Expr("reduce", dtype, (term, other), kind, loop),
                                 second=self.load(key, []))]
            self.ready.append(first)
        elif form == "array":
            loop = replace(self.loop(loops), constraints=())
            value = self.value([*loops, loop])
            key = self.new_temporary(loops, value.dtype, [loop.extent])
            nodes = [replace(loop, body=(self.assign(self.load(key, [(position(loop), loop.extent)]), value),))]
        else:
            loop = self.loop(loops)
            value = self.expression([*loops, loop], 1)
            key = self.new_temporary(loops, value.dtype)
            total = self.load(key, [])
            first, body = self.assign(total, lit(0)), [self.assign(total, self.update(total, value))]
            self.ready.append(key)
            nodes = [first, replace(loop, body=(*body, *([self.store([*loops, loop])] if self.chance(0.4) else [])))]
        self.ready.append(key)
        return nodes

    def call(self, loops):
        inner = KernelDrawer(self.random, f"f{self.title}_{self.fresh('')}")
        inner.is_function, inner.extents = True, [constant(self.random.choice([2, 3, 4]))]
        inner.variables["v"] = Variable("arg", self.random.choice(self.dtypes), [constant(1)], "input")
        loop = Loop(inner.fresh("j"), inner.extents[0])
        value = inner.value([loop])
        inner.variables["w"] = Variable("arg", value.dtype, [loop.extent], "output")
        body = (Assignment("f0", inner.load("w", [(name(loop.name), loop.extent)]), value),)
        views = []
        for prefix, variable in zip("xz", inner.variables.values(), strict=True):
            key = self.argument(prefix, len(loops) + 1, variable.dtype)
            whole = self.load(key, [*((position(each), each.extent) for each in loops), (None, variable.shape[0])])
            views.append(replace(whole, args=whole.args[:-1]))
        callee = Kernel(inner.title, (replace(loop, body=body),), inner.variables)
        return Call(self.fresh("s"), views[1], views[0], callee)

    def nest(self, loops):
        loop, before = self.loop(loops), []
        if loops and self.chance(0.06):
            end = self.load(self.new_temporary(loops, "int32"), [])
            before = [self.assign(end, self.load(self.argument("x", 1, "int32"), self.subscripts(1, loops, 1)))]
            loop = replace(loop, joined=False, constraints=(binary("<=", name(loop.name), end),))
        return [*before, replace(loop, body=self.block([*loops, loop]))]

    def block(self, loops):
        nodes, visible = [], len(self.ready)
        is_busy = self.numbers.get("s", 0) > 3
        for _ in range(0 if is_busy else self.random.choice([0, 0, 0, 1, 1, 2]) if loops else self.chance(0.15)):
            nodes += self.definition(loops)
        for _ in range(1 if is_busy else self.random.choice([1, 1, 1, 2])):
            if nodes and len(loops) < 2 and self.chance(0.05 if loops else 0.4):
                nodes.append(Barrier(self.fresh("s")))
            if self.chance([0.97, 0.65, 0.15, 0][len(loops)]):
                nodes += self.nest(loops)
            else:
                nodes.append(self.call(loops) if len(loops) < 3 and self.chance(0.05) else self.store(loops))
        del self.ready[visible:]
        return tuple(nodes)

    def kernel(self):
        body = self.block([])
        if not self.chance(0.12):
            return Kernel(self.title, body, self.variables)
        self.rules = []
        return Kernel(self.title, body + self.block([]), self.variables, cut=len(body))
