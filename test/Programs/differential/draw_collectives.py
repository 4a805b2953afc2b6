"""Draws kernels with scans, combiners, `while` loops and atomics that keep the old value, and chains that suit them."""

from dataclasses import replace

from draw_chains import ChainDrawer, flag, roots
from draw_kernels import KernelDrawer, constant, position, real
from model import COMBINERS, Assignment, Expr, Loop, binary, expressions, lit, name, statements
from trial import Step

WIDENED = {"int8": "int32", "int16": "int32", "uint8": "uint32"}


def integer(expr):
    return Expr("cast", "int32", (real(expr),))


class CollectiveKernelDrawer(KernelDrawer):
    def term(self, kind, loops):
        value = self.expression(loops, 1)
        if kind == "sum":
            return Expr("cast", WIDENED.get(value.dtype, value.dtype), (value,)) if value.dtype[0] != "c" else value
        return integer(binary("%", integer(value), 5)) if kind in COMBINERS else integer(value)

    def kind(self):
        return self.random.choice(["sum"] * 5 + ["min", "max", "and", "or", "xor", "latest", "latest", "modular"])

    def scan(self, loops):
        kind = self.kind()
        along = [loop.name for loop in loops if self.chance(0.3)] or [loops[-1].name]
        operands = [self.term(kind, loops)]
        if self.chance(0.25):
            kind = f"segmented_{kind}"
            operands.append(binary("==", binary("%", integer(self.leaf(loops)), 3), 0))
        is_exclusive = self.chance(0.4) and kind[-3:] not in ("min", "max")
        return Expr("scan", operands[0].dtype, tuple(operands), kind, along=tuple(along), is_exclusive=is_exclusive)

    def own_reduction(self, loops):
        kind, loop = self.kind(), self.loop(loops)
        inside = [*loops, loop]
        if self.chance(0.6):
            bound = binary(self.random.choice(["<", "<="]), name(loop.name), name(loops[-1].name))
            loop, inside = replace(loop, constraints=(bound,)), [*loops[:-1], loop]
        term = self.term(kind, inside)
        return Expr("reduce", term.dtype, (term,), kind, loop)

    def value(self, loops):
        if not loops or any(loop.test for loop in loops) or self.chance(0.45):
            return super().value(loops)
        return self.own_reduction(loops) if len(loops) < 3 and self.chance(0.35) else self.scan(loops)

    def store(self, loops):
        if not loops or self.chance(0.75):
            return super().store(loops)
        value = self.term("sum", loops)
        if self.chance(0.5):
            operator = self.random.choice(["+", "-", "maximum", "^"])
            key = self.argument("h" if operator in "+-" else "q", 1, "int32", "atomic")
            target = self.load(key, self.subscripts(1, loops, 0.1))
            return self.assign(target, binary(operator, target, integer(value)), atomic=True)
        key = self.argument("y", len(loops), value.dtype)
        *rows, (index, (a, b, c)) = [(position(loop), loop.extent) for loop in loops]
        self.written.append(key)
        return self.assign(self.load(key, [*rows, (binary("+", index, 1), (a, b, c + 1))]),
                           binary("+", self.load(key, [*rows, (index, (a, b, c))]), value))

    def tickets(self, loops):
        """Whatever the order, each counter gives out the same numbers."""
        counter = self.load(self.argument("q", 1, "int32", "atomic"), self.subscripts(1, loops, 0.1))
        ticket = self.load(self.new_temporary(loops, "int32"), [])
        seen = self.load(self.argument("q", 1, "int32", "atomic"), [(binary("%", ticket, 7), constant(7))])
        return [self.assign(ticket, Expr("fetch", "int32", (counter, lit(2)))),
                self.assign(seen, binary("+", seen, 1), atomic=True)]

    def countdown(self, loops):
        left = self.load(self.new_temporary(loops, "int32"), [])
        start = self.assign(left, integer(self.leaf(loops)))
        loop = Loop(self.fresh("i"), constant(6), test=binary(">", left, 0))
        body = [self.assign(left, binary("-", left, self.random.choice([1, 2])))]
        self.ready.append(left.name)
        return [start, replace(loop, body=(*body, *[super().store([*loops, loop])] * self.chance(0.6)))]

    def running_total(self, loops):
        loop = self.loop(loops)
        inside = [*loops, loop]
        value = self.term("sum", inside)
        total = self.load(self.new_temporary(loops, value.dtype), [])
        target = self.load(self.argument("y", len(inside), value.dtype), [(position(x), x.extent) for x in inside])
        step = binary(self.random.choice("++-"), total, value)
        body = [self.assign(total, step, condition=self.condition(inside) if self.chance(0.3) else None),
                self.assign(target, total)]
        self.ready += [total.name] * self.chance(0.4)
        return [self.assign(total, lit(self.random.choice([0, 0, 3]))),
                replace(loop, body=tuple(self.random.sample(body, 2)))]

    def block(self, loops):
        visible, first = len(self.ready), []
        if len(loops) < 3 and self.numbers.get("s", 0) < 3 and self.chance(0.25):
            first = self.random.choice([self.running_total] + [self.tickets, self.countdown] * bool(loops))(loops)
        nodes = (*first, *super().block(loops))
        del self.ready[visible:]
        return nodes


class CollectiveChainDrawer(ChainDrawer):
    def spread(self):
        """Cuts a loop, preferably one that a scan runs along, into the levels of a launch."""
        along = {loop for each, _ in statements(self.kernel.body) for part in expressions(each) for loop in part.along}
        iname = self.pick([key for key in self.tags if roots(key) & along and not self.tags[key]] or [self.iname()])
        levels = [self.maybe(0.5, "g"), self.maybe(0.2, "for"), self.maybe(0.8, "l"), self.maybe(0.3, "unr"),
                  self.maybe(0.15, "l"), self.maybe(0.15, "for")]
        for level in reversed(list(filter(None, levels))):
            tag = self.next_axis(level) if level in "gl" else level
            if level == "g":
                yield Step((flag("tag-inames", tags=f"{iname}:{tag}"),))
            else:
                yield Step((flag("split-iname", iname=iname, inner_length=self.pick([2, 2, 3, 4]), inner_tag=tag),))
                iname += "_outer"

    def privatize_atomics(self):
        array = self.pick([key for key in self.variables("out", "inout") if key[0] in "hq"])
        writer = self.pick([each for each in self.instructions.values() if array in each["writes"]])
        yield Step((flag("privatize-atomics", var_name=array, inames=self.maybe(0.3, self.some(writer["within"]))),))

    def claim_stores(self):
        store, loops = self.pick([(each, loops) for each, loops in statements(self.kernel.body)
                                  if isinstance(each, Assignment) and not each.atomic
                                  and any(part.op == "load" for index in each.target.args for part in index.walk())])
        yield Step((flag("claim-stores", var_name=store.target.name, iname=loops[0].name),))

    def matrix_units(self):
        rows, columns = self.two(self.pick([each for each in self.instructions.values() if each["reduces"]])["within"])
        yield Step((flag("use-matrix-units", rows=rows, columns=columns),))

    def convert(self):
        yield Step((flag("convert-to-scan"),))

    def single_pass(self):
        yield Step((flag("use-single-pass-scans"),))

    def draw(self):
        moves = [self.convert] * self.chance(0.7) + [self.spread] * self.pick([0, 1, 1, 2]) + [self.privatize_atomics]
        moves += [self.single_pass] * self.chance(0.4)
        moves = [self.claim_stores] * self.chance(0.7) + [self.matrix_units] * self.chance(0.3) + moves
        for method in [] if self.kernel.cut else moves:
            try:
                for step in method():
                    self.attempt(step)
                    if self.trial.refusal:
                        return
            except IndexError:
                continue
        super().draw()
