"""Draws chains of passes, legal or not. Each pass is chosen with the names that the kernel has by then."""

import re

from model import Assignment, Call, expressions, statements, touched
from trial import Step

MOVES = {}


def move(weight):
    """Registers a method that yields steps. One that finds nothing to apply to raises IndexError."""
    def register(method):
        MOVES[method] = weight
        return method

    return register


def flag(pass_name, /, **options):
    def word(value):
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        return "true" if value is True else "false" if value is False else f"'{text}'" if " " in text else text

    words = [f"{key.replace('_', '-')}={word(value)}" for key, value in options.items() if value not in (None, [])]
    return f"--{pass_name}={' '.join(words)}" if words else f"--{pass_name}"


def roots(iname):
    """The loops of the source that an iname comes from. New inames carry the names of the old."""
    return set(re.findall(r"i\d+", iname))


class ChainDrawer:
    def __init__(self, random, trial):
        self.random, self.trial, self.kernel = random, trial, trial.chain.kernel
        self.pick = random.choice
        self.serial = 0
        self.refused = []  # the steps that were taken back

    # What there is to choose from.

    @property
    def tags(self):
        return self.trial.names["tags"]

    @property
    def instructions(self):
        return self.trial.names["instructions"]

    def chance(self, probability):
        return self.random.random() < probability

    def maybe(self, probability, value):
        return value if self.chance(probability) else None

    def some(self, items, least=0):
        return [item for item in items if self.chance(0.5)] or [self.pick(items) for _ in range(least)]

    def two(self, items):
        first = self.pick(items)
        return [first, self.pick([item for item in items if item != first])]

    def fresh(self, *parents):
        self.serial += 1
        return f"{'_'.join(parents)}_v{self.serial}"

    def loops_of(self, instruction):
        return self.instructions[instruction]["within"] + self.instructions[instruction]["reduces"]

    def users(self, iname):
        return [key for key in self.instructions if iname in self.loops_of(key)]

    def iname(self):
        return self.pick([key for key, tag in self.tags.items() if self.users(key) and (not tag or self.chance(0.1))])

    def instruction(self):
        return self.pick(list(self.instructions))

    def variables(self, *roles, rank=0):
        found = self.trial.names["variables"].items()
        return [key for key, variable in found if variable["role"] in roles and variable["rank"] >= rank]

    def array(self):
        key = self.pick(self.variables("in", "out", "inout", "temp", "temp", rank=1))
        return key, self.trial.names["variables"][key]["rank"]

    def within(self, probability, iname=None):
        return self.maybe(probability, f"id:{self.pick(self.users(iname) if iname else list(self.instructions))}")

    def next_axis(self, kind):
        return f"{kind}.{next(n for n in range(9) if f'{kind}.{n}' not in self.tags.values())}"

    def tag(self):
        return self.pick(["unr", "unr", "ilp", "ilp", "ilp.seq", "vec", "vec", "unr_hint", "ord", "l.0", "g.0",
                          self.next_axis("l"), self.next_axis("g"), "l.auto"])

    def tag_for_new_loops(self):
        has_groups = any(tag.startswith("l.") for tag in self.tags.values())
        return self.pick(["l.auto"] * 6 + ["for"] if has_groups else ["for"] * 4 + ["unr", "vec", "ilp", "l.auto"])

    def space(self):
        return self.pick(["private", "private", "local", "local", "global"])

    def is_as_written(self):
        ids = {statement.id for statement, _ in statements(self.kernel.body)}
        return not self.trial.has_new_arrays and self.instructions.keys() == ids

    # Loops.

    @move(12)
    def split(self):
        iname, outer, inner = self.iname(), self.maybe(0.1, self.tag()), self.maybe(0.4, self.tag())
        is_chunk = self.chance(0.25)
        yield Step((flag(
            "chunk-iname" if is_chunk else "split-iname", iname=iname, outer_tag=outer, inner_tag=inner,
            **{"num_chunks" if is_chunk else "inner_length": self.pick([1, 2, 2, 3, 3, 4, 4, 5, 8])},
            slabs=self.maybe(0.25, self.pick(["0,1", "1,0", "1,1", "2,1"])), within=self.within(0.1, iname)),))

    def automatic(self):
        """Hints make a template that is meant for large sizes run on small ones."""
        hints = [f"{key}:{self.pick([3, 40, 700, 5000, 100000])}" for key in self.some(self.variables("scalar"))]
        return Step((flag("auto-schedule", target=self.pick(["cpu", "vulkan", "cuda"]), sizes=hints),))

    @move(2)
    def schedule_automatically(self):
        yield self.automatic() if self.chance(0.8) else Step((flag("split-iname", inner_length=self.pick([None, 16])),))

    @move(1)
    def versions(self):
        conditions = self.some(["n<=2", "m>=4", "n=m"], 1)
        chosen = " or ".join(f"id:{key}" for key in self.users(self.iname()))
        yield Step((flag("add-versions", conditions=conditions, within=self.maybe(0.6, chosen)),))

    @move(11)
    def parallelize(self):
        """Gives as many instructions as possible one more axis of groups, of work-items or of both."""
        group, local = self.next_axis("g"), self.next_axis("l")
        form, length = self.pick(["both", "both", "group", "local", "inner"]), self.pick([2, 3, 4, 4, 16])
        candidates = [key for key, tag in self.tags.items() if not tag and self.users(key)]
        within = {iname for each in self.instructions.values() for iname in each["within"]}
        candidates.sort(key=lambda key: self.random.random() * 2 - len(self.users(key)) + (key not in within))
        covered, chosen = set(), []
        for iname in candidates:
            if not covered & set(self.users(iname)):
                covered |= set(self.users(iname))
                chosen.append(iname)
        for iname in chosen:
            if form in ("both", "inner"):
                yield Step((flag("split-iname", iname=iname, inner_length=length, inner_tag=local,
                                 outer_tag=group if form == "both" else None, slabs=self.maybe(0.15, "0,1")),))
            else:
                tag = group if form == "group" else local
                yield Step((flag("tag-inames", tags=f"{iname}:{tag}"),))

    @move(5)
    def block(self):
        inames = self.maybe(0.6, self.some(self.instructions[self.instruction()]["within"], 1))
        sizes = self.pick(["2", "3", "4", "4:2", "6:3", "5:2", "?", "?", "?:2", "4:?"])
        yield Step((flag("block-loops", inames=inames, sizes=sizes, innermost=self.maybe(0.5, True),
                         parallel=self.maybe(0.3, False)),), effect=("choose_block_sizes", self.pick([1, 2, 3, 5])))

    @move(5)
    def tile(self):
        """The usual way to a local tile, which may then be filled an iteration ahead."""
        if not any(tag.startswith("l.") for tag in self.tags.values()):
            yield from self.parallelize()
        instruction = self.instruction()
        loop = self.pick([iname for iname in self.loops_of(instruction) if not self.tags[iname]])
        inputs = self.variables("in", rank=1)
        array = self.pick([key for key in self.instructions[instruction]["reads"] if key in inputs])
        yield Step((flag("split-iname", iname=loop, inner_length=self.pick([1, 2, 3, 4])),))
        loops, name = self.loops_of(instruction) if instruction in self.instructions else [], self.fresh("tile")
        outer = [iname for iname in loops if iname == f"{loop}_outer" or self.tags[iname].startswith("g.")]
        yield Step((flag("add-prefetch", var_name=array, sweep_inames=[iname for iname in loops if iname not in outer],
                         fetch_outer_inames=outer, within=f"id:{instruction}", temporary_name=name,
                         default_tag="l.auto", temporary_address_space="local",
                         fetch_bounding_box=self.maybe(0.3, True)),))
        if name in self.variables("temp") and self.chance(0.7):
            yield Step((flag("pipeline-prefetch", temporary_names=name, iname=f"{loop}_outer"),))

    @move(1)
    def pipeline(self):
        temporary = self.pick(self.variables("temp"))
        writer = self.pick([each for each in self.instructions.values() if temporary in each["writes"]])
        yield Step((flag("pipeline-prefetch", temporary_names=temporary, iname=self.pick(writer["within"])),))

    @move(0.3)
    def resident_groups(self):
        yield Step((flag("set-resident-groups", count=self.pick([1, 2, 8])),))

    @move(8)
    def tag_inames(self):
        iname, tag = self.iname(), self.tag()
        yield Step((flag("tag-inames", tags=f"{iname}:{tag}", force=self.maybe(0.3, True)),))

    @move(3)
    def untag(self):
        yield self.untagging(self.pick([key for key, tag in self.tags.items() if tag]))

    def untagging(self, iname):
        return Step((flag("untag-inames", iname=iname),))

    @move(7)
    def prioritize(self):
        loops = self.loops_of(self.instruction())
        inames = self.two(loops) if self.chance(0.6) else self.random.sample(loops, len(loops))
        yield Step((flag("prioritize-loops", loop_priority=inames),))

    @move(3)
    def join(self):
        inames, tag = self.two(self.loops_of(self.instruction())), self.maybe(0.2, self.tag())
        new = self.fresh(*inames)
        yield Step((flag("join-inames", inames=inames, new_iname=new, tag=tag, within=self.within(0.1)),))

    @move(3)
    def duplicate(self):
        instruction = self.instruction()
        inames = self.some(self.loops_of(instruction), 1)
        yield Step((flag("duplicate-inames", inames=inames, within=f"id:{instruction}",
                         new_inames=[self.fresh(iname) for iname in inames]),))

    @move(3)
    def rename(self):
        old = self.iname()
        if self.chance(0.3):
            yield Step((flag("rename-iname", old_iname=old, new_iname=self.fresh(old), within=self.within(0.5, old)),))
            return
        new = self.pick([key for key in self.tags if not set(self.users(key)) & set(self.users(old))])
        plural = self.pick(["", "s"])
        yield Step((flag(f"rename-iname{plural}", **{f"old_iname{plural}": old}, new_iname=new, existing_ok=True),))

    @move(3)
    def map_domain(self):
        domain = self.pick(self.trial.names["domains"])
        old = self.two(domain) if len(domain) > 1 and self.chance(0.6) else [self.pick(domain)]
        i, j, a, b = old[0], old[-1], self.fresh(*old), self.fresh(*old)
        new, facts = self.pick(
            [([a, b], f"{a} = {i} and {b} = {i} + {j}"), ([a, b], f"{a} = {j} and {b} = {i}"),
             ([a, b], f"{a} = {i} + {j} and {b} = {j}"), ([a, b], f"{a} = {i} and {b} = 2*{i} - {j}")] if i != j else
            [([a], f"{a} = {i} + 3"), ([a], f"{a} = -{i}"), ([a], f"{a} = 2*{i} - 5"),
             ([a, b], f"{i} = 3*{a} + {b} and 0 <= {b} < 3"), ([a, b], f"{i} = {a} + 2*{b} and 0 <= {a} < 2")])
        yield Step((flag("map-domain", transform_map=f"{{[{', '.join(old)}] -> [{', '.join(new)}]: {facts}}}"),))

    @move(2)
    def add_or_remove_iname(self):
        instruction = self.instruction()
        iname = self.pick(list(self.tags))
        change = "remove-inames-from-insn" if iname in self.loops_of(instruction) else "add-inames-to-insn"
        yield Step((flag(change, inames=iname, insn_match=f"id:{instruction}"),))

    @move(2)
    def privatize(self):
        temporary = self.pick(self.variables("temp"))
        writer = self.pick([each for each in self.instructions.values() if temporary in each["writes"]])
        options = {"privatizing_inames": self.pick(writer["within"]), "only_var_names": self.maybe(0.7, temporary)}
        for prefix in self.pick([[""], [""], ["un"], ["", "un"]]):
            yield Step((flag(f"{prefix}privatize-temporaries-with-inames", **options),))

    @move(2)
    def restrict(self):
        key = self.pick("nm")
        value = self.pick([run.sizes[key] for run in self.trial.runs[:2]])
        if self.chance(0.5):
            yield Step((flag("fix-parameters", values=f"{key}:{value}"),), effect=("restrict", key, 0, value))
        elif self.chance(0.5):
            yield Step((flag("assume", assumptions=f"{key} <= {max(run.sizes[key] for run in self.trial.runs)}"),))
        else:
            modulus = self.pick([2, 3, 4])
            yield Step((flag("assume", assumptions=f"{key} mod {modulus} = {value % modulus}"),),
                       effect=("restrict", key, modulus, value % modulus))

    @move(1)
    def batch(self):
        written = [key for key in self.trial.runs[0].inputs if key[0] != "x"]
        if not self.trial.has_new_arrays and set(written) <= set(self.variables("out", "inout")):
            varying = written + self.some(self.variables("in"))
            yield Step((flag("to-batched", nbatches=2, batch_varying_args=varying, sequential=self.maybe(0.3, True)),),
                       effect=("batch", tuple(varying)))

    # Reductions, calls and the passes without options.

    @move(3)
    def split_reduction(self):
        iname = self.pick([iname for each in self.instructions.values() for iname in each["reduces"]])
        if self.chance(0.8):
            yield Step((flag("split-iname", iname=iname, inner_length=self.pick([2, 3, 4])),))
            iname += self.pick(["_inner", "_outer"])
        yield Step((flag(self.pick(["split-reduction-inward", "split-reduction-outward"]), inames=iname),))

    @move(2)
    def stage(self):
        iname = self.pick([iname for each in self.instructions.values() for iname in each["reduces"]])
        if self.chance(0.6):
            yield Step((flag("split-iname", iname=iname, inner_length=self.pick([2, 3])),
                        flag("split-reduction-outward", inames=f"{iname}_outer")))
            iname += "_outer"
        yield Step((flag("stage-reduction", iname=iname),))

    @move(2)
    def reduce_update(self):
        key = self.pick([key for key, each in self.instructions.items() if set(each["writes"]) & set(each["reads"])])
        inames = self.some(self.instructions[key]["within"], 1)
        yield Step((flag("update-to-reduction", insn_match=f"id:{key}", inames=inames),))

    @move(2)
    def realize(self):
        if any(each["reduces"] for each in self.instructions.values()):
            yield Step((flag("realize-reduction", insn_id_filter=self.maybe(0.2, self.instruction())),))

    @move(4)
    def inline(self):
        call = self.pick([each for each, _ in statements(self.kernel.body) if isinstance(each, Call)])
        yield Step((flag("inline-callable-kernel", function_name=call.callee.name),))

    @move(5)
    def tidy(self):
        yield Step((flag(self.pick([
            "fold-constants", "simplify-indices", "simplify-indices", "expand-subst", "remove-unused-inames",
            "remove-unused-arguments", "save-and-reload-temporaries", "prepare-kernel", "linearize", "canonicalize",
            "cse", "factor-reductions", "mark-partial"])),))

    # Reuse.

    def sweep(self, instruction):
        return [iname for iname in self.loops_of(instruction)
                if self.chance(0.1 if self.tags[iname].startswith("g.") else 0.9 if self.tags[iname] else 0.55)]

    def reuse_options(self):
        return {"default_tag": self.tag_for_new_loops(), "fetch_bounding_box": self.maybe(0.25, True),
                "temporary_address_space": self.maybe(0.3, self.space())}

    @move(10)
    def prefetch(self):
        instruction = self.instruction()
        arrays = self.variables("in", "inout", "temp", "const", rank=1)
        array = self.pick([key for key in self.instructions[instruction]["reads"] if key in arrays])
        sweep = self.sweep(instruction)
        outer = [iname for iname in self.loops_of(instruction) if iname not in sweep]
        yield Step((flag("add-prefetch", var_name=array, sweep_inames=sweep, fetch_outer_inames=self.maybe(0.25, outer),
                         within=self.maybe(0.4, f"id:{instruction}"), temporary_name=self.maybe(0.15, "common"),
                         **self.reuse_options()),))

    def precompute_rule(self, rule, instruction):
        sweep = self.sweep(instruction)
        outer = [iname for iname in self.loops_of(instruction) if iname not in sweep]
        return Step((flag("precompute", subst_use=rule, sweep_inames=sweep, within=self.maybe(0.3, f"id:{instruction}"),
                          precompute_outer_inames=self.maybe(0.3, outer), **self.reuse_options()),))

    @move(5)
    def precompute(self):
        yield self.precompute_rule(self.pick(self.trial.names["rules"]), self.instruction())

    @move(3)
    def extract(self):
        found = [(each.id, part) for each, _ in statements(self.kernel.body) for part in expressions(each)
                 if part.args and part.dtype != "bool" and not any(x.op in ("reduce", "rule") for x in part.walk())]
        instruction, part = self.pick(found)
        inames, rule = sorted(roots(str(part))), self.fresh("e")
        parameters = [f"p{n}" for n in range(len(inames))]
        template = re.sub(r"i\d+", lambda match: parameters[inames.index(match[0])], str(part))
        yield Step((flag("extract-subst", subst_name=rule, template=f" {template}", parameters=parameters),))
        if instruction in self.instructions and rule in self.trial.names["rules"]:
            yield self.precompute_rule(rule, instruction)

    @move(3)
    def assignment_to_subst(self):
        yield Step((flag("assignment-to-subst", lhs_name=self.pick(self.variables("temp")), within=self.within(0.15)),))

    @move(6)
    def buffer(self):
        instruction = self.instruction()
        array = self.pick([key for key in self.instructions[instruction]["writes"]
                           if key in self.variables("out", "inout", "temp", rank=1)])
        inames = [iname for iname in self.sweep(instruction) if iname in self.instructions[instruction]["within"]]
        is_sum = array[0] == "h" and not any(
            each["writes"] and key != instruction and array in each["reads"] for key, each in self.instructions.items())
        yield Step((flag("buffer-array", var_name=array, buffer_inames=inames, within=self.within(0.1),
                         init_expression="0" if is_sum else None, store_expression="base+buffer" if is_sum else None,
                         **self.reuse_options()),))
        if is_sum or self.chance(0.15):
            yield Step((flag("collect-common-factors-on-increment", var_name=f"{array}_buf"),))

    @move(1)
    def collect(self):
        yield Step((flag("collect-common-factors-on-increment", var_name=self.pick(self.variables("temp"))),))

    # Layout.

    @move(5)
    def lay_out(self):
        key, rank = self.array()
        axis = self.random.randrange(rank)
        match self.pick(["order", "order", "special", "pad", "split", "split", "names"]):
            case "order":
                tags = [f"N{level}" for level in self.random.sample(range(rank), rank)]
                yield Step((flag("tag-array-axes", ary_names=key, dim_tags=tags),))
            case "special":
                tags = [self.pick("cf")] * rank
                tags[axis] = self.pick(["vec", "vec", "sep"])
                yield Step((flag("tag-array-axes", ary_names=key, dim_tags=tags),))
            case "pad":
                yield Step((flag("add-padding", variable=key, axis=axis, align_bytes=self.pick([16, 24, 64])),))
            case "split":
                count, order = self.pick([2, 3, 4]), self.pick("CF")
                yield Step((flag("split-array-axis", array_names=key, axis_nr=axis, count=count, order=order),),
                           effect=("split_axis", key, axis, count, order))
            case "names":
                yield Step((flag("set-array-axis-names", ary_names=key, dim_names=list("abcdefgh"[:rank])),))

    @move(2)
    def concatenate(self):
        keys = self.two(self.variables(*self.pick([["temp"], ["in"], ["in", "out", "inout"], ["const"]]), rank=1))
        new = self.fresh("joined")
        yield Step((flag("concatenate-arrays", array_names=keys, new_name=new),), effect=("concatenate", keys, new))

    @move(3)
    def alias(self):
        yield Step((flag("alias-temporaries", names=self.two(self.variables("temp"))),))

    @move(3)
    def address_space(self):
        yield Step((flag("set-temporary-address-space", temp_var_names=self.pick(self.variables("temp")),
                         address_space=self.space()),))

    @move(1)
    def signature(self):
        arrays = self.variables("in", "out", "inout")
        old, new = self.pick(arrays), self.fresh("renamed")
        order = self.random.sample(arrays, len(arrays)) + self.variables("scalar")
        yield self.pick([Step((flag("rename-argument", old_name=old, new_name=new),), effect=("rename", old, new)),
                         Step((flag("set-argument-order", arg_names=order),))])

    # Instructions.

    @move(4)
    def order_instructions(self):
        a, b = (f"id:{key}" for key in self.two(list(self.instructions)))
        loops = self.maybe(0.5, self.some(self.instructions[a[3:]]["within"]))
        yield Step((self.pick([
            flag("add-dependency", insn_match=b, depends_on=a),
            flag("set-instruction-priority", insn_match=b, priority=self.pick([-1, 1, 5])),
            flag("tag-instructions", new_tag="marked", within=a),
            flag("add-barrier", insn_before=a, insn_after=b, within_inames=loops),
            flag("add-barrier", insn_before=a, insn_after=b, within_inames=loops, synchronization_kind="local")]),))

    @move(1)
    def nosync(self):
        used = {each.id: touched(each, loops)[0] for each, loops in statements(self.kernel.body)}
        (a, of_a), (b, of_b) = self.two(list(used.items()))
        if not of_a & of_b and not any(key[0] == "t" for key in of_a):
            yield Step((flag("add-nosync", scope="any", source=f"id:{a}", sink=f"id:{b}", force=True,
                             bidirectional=True),))

    @move(1)
    def remove(self):
        gone = self.pick([each.id for each, _ in statements(self.kernel.body)
                          if isinstance(each, Assignment) and each.target.name[0] != "t"])
        if self.is_as_written():
            yield Step((flag("remove-instructions", insn_ids=gone),), effect=("skip", gone))

    # The chain.

    def fusion(self):
        """The second kernel may take over inames of the first, so that they share those loops."""
        cut, name = self.kernel.cut, self.kernel.name
        parts = [list(statements(part)) for part in (self.kernel.body[:cut], self.kernel.body[cut:])]
        first, second = ([touched(*each) for each in part] for part in parts)
        shared = set().union(*(written for _, written in first)) & set().union(*(used for used, _ in second))
        pairs = list(zip(*(self.pick(part)[1] for part in parts), strict=False))[:self.pick([0, 1, 1, 2, 3])]
        renames = [flag("rename-iname", old_iname=b.name, new_iname=a.name, kernel=f"{name}_b")
                   for a, b in pairs if a.extent == b.extent or self.chance(0.2)]
        return Step((*renames, flag("fuse-kernels", kernels=[f"{name}_a", f"{name}_b"], name=name, suffixes="_a,_b",
                                    data_flow=[f"{key}:0:1" for key in self.some(sorted(shared), bool(shared))],
                                    duplicate_initialized=self.chance(0.5))))

    def attempt(self, step):
        """Most refused steps are taken back, so that the chain goes on."""
        if self.trial.apply(step) and self.chance(0.95):
            self.refused.append((step, self.trial.refusal))
            self.trial.take_back()

    def remedy(self, message):
        """What a user might try after lowering has refused."""
        if "--save-and-reload-temporaries" in message:
            return Step((flag("save-and-reload-temporaries"),))
        if "--add-inames-for-unused-hw-axes" in message:
            return Step((flag("add-inames-for-unused-hw-axes"),))
        tagged = [key for key in re.findall(r"'(\w+)'", message) if self.tags.get(key)]
        return self.untagging(tagged[0]) if tagged else None

    def draw_automatic(self):
        """A kernel that can be lowered as written can be lowered with the schedule chosen for it."""
        trial = self.trial
        if (self.kernel.cut and trial.apply(self.fusion())) or trial.lower():
            return
        if trial.apply(self.automatic()) or trial.lower():
            trial.expect_success("automatic schedule refused", trial.refusal)

    def draw(self):
        trial = self.trial
        if self.kernel.cut and trial.apply(self.fusion()):
            return
        length = self.pick([1, 2, 3, 3, 4, 4, 5, 6, 8])
        for method in self.random.choices(list(MOVES), list(MOVES.values()), k=3 * length):
            try:
                for step in method(self):
                    self.attempt(step)
                    if trial.refusal:
                        return
            except IndexError:
                continue
            if len(trial.chain.steps) >= length:
                break
        for _ in range(3):
            step = trial.lower() and self.chance(0.85) and self.remedy(trial.refusal)
            if not step or trial.apply(step):
                return
        trial.lower()
