"""After install(), Python loopy builds the same kernels with the same hashes, and walks fewer nodes."""

# REQUIRES: python-loopy
# RUN: %{peer} -W ignore %s

import pickle

import loopy as lp
import loopy_mlir as lm
import numpy as np
import pymbolic.primitives as p
from checks import run_tests
from loopy import symbolic
from loopy.tools import LoopyKeyBuilder
from loopy.version import LOOPY_USE_LANGUAGE_VERSION_2018_2  # noqa: F401
from pymbolic.mapper import CachedMapper


def stages():
    chain = [f"<> t{k} = t{k - 1}*(t0 + {k})/(1.5 + t{k // 2}**2) - sqrt(t0)*v[{k % 3}] {{id=c{k}}}"
             for k in range(1, 30)]
    callee = lp.make_function("{[q]: 0 <= q < 3}", "y[q] = 2*x[q] + x[0]*1.0", name="helper")
    unit = lp.make_kernel(
        ["{[i, j]: 0 <= i < n and 0 <= j < m}", "{[d, e]: 0 <= d, e < dim}"],
        ["rule(u) := u*a[i] + scale", "plain := 3 + scale", "for i", "<> t0 = a[i] + dim*plain {id=first}",
         "<> v[d] = b[d, i] + 1 {dup=d}", *chain, "<> s = sum(j, c[i, j]*rule(t3)) + cse(t1*t2) {id=total, dep=c*}",
         "[e]: w[i, e] = helper([d]: b[d, i])", "out[i] = (t29 if s > 0 else 1 + 2j) + f$tagged", "end"],
        [lp.GlobalArg("b", np.float64, shape="dim, n"), lp.GlobalArg("w", np.float64, shape="n, dim"), ...],
        fixed_parameters={"dim": 3}, name="main")
    yield unit
    for step in (lambda u: lp.add_dtypes(u, {"a,c,scale,f": np.float64}),
                 lambda u: lp.split_iname(u, "i", 8), lambda u: lp.rename_argument(u, "scale", "factor"),
                 lambda u: lp.assignment_to_subst(u, "t7"), lambda u: lp.expand_subst(u),
                 lambda u: lp.fix_parameters(u, m=4), lambda u: lp.rename_iname(u, "j", "jj"),
                 lambda u: lp.privatize_temporaries_with_inames(u, "i_inner", only_var_names="t5"),
                 lambda u: lp.merge([u, callee]), lambda u: lp.inline_callable_kernel(u, "helper"),
                 lp.infer_unknown_types, lp.realize_reduction):
        yield (unit := step(unit))


def observe():
    visits, original = [], CachedMapper.get_cache_key
    CachedMapper.get_cache_key = lambda *arguments, **more: visits.append(0) or original(*arguments, **more)
    units = list(stages())
    CachedMapper.get_cache_key = original
    return [(str(unit), LoopyKeyBuilder()(unit), pickle.loads(pickle.dumps(unit))) for unit in units], len(visits)


def test_same_kernels():
    want, visits_without = observe()
    lm.install()
    have, visits_with = observe()
    for stage, (mine, theirs) in enumerate(zip(have, want, strict=True)):
        assert mine == theirs, stage
    assert visits_with < 0.75 * visits_without, (visits_with, visits_without)


def test_mappers_of_the_client():
    class Doubler(symbolic.IdentityMapper):
        def map_constant(self, expr):
            return 2 * expr

    class Flipper(symbolic.UncachedIdentityMapper):
        def map_quotient(self, expr):
            return p.Quotient(expr.denominator, expr.numerator)

    lm.install()
    assert Doubler()(symbolic.parse("a + 3/b")) == symbolic.parse("a + 6/b")
    assert Flipper()(symbolic.parse("a + 3/b")) == symbolic.parse("a + b/3")


def test_hashes_tell_numbers_apart():
    keys = [1, True, 1.0, "1", (1,), (True,), None, 0, False, 2**80, p.Sum((1, 2)), p.Sum((1.0, 2)), p.Product((1, 2))]
    lm.install()
    have = [LoopyKeyBuilder()(key) for key in keys]
    lm.uninstall()
    assert have == [LoopyKeyBuilder()(pickle.loads(pickle.dumps(key))) for key in keys]
    assert "rec" not in vars(LoopyKeyBuilder) and "__call__" not in vars(symbolic.IdentityMapper)


run_tests(globals())
