"""A kernel's counts of operations, accesses, barriers and footprints."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .commands import Command, pass_on_warnings, split_options
from .errors import ArgumentError, LoopyError, suggest
from .formulas import evaluate_formula
from .signature import dtype_name
from .sources import check_dtypes, make_source

#: The fields of each table.
TABLES = {"ops": ("name", "dtype", "granularity"),
          "memory": ("variable", "tags", "space", "direction", "dtype", "granularity", "lid_strides", "gid_strides"),
          "sync": ("kind",),
          "footprint": ("variable", "direction")}


@dataclass(frozen=True)
class Row:
    """A formula in the kernel's parameters, and the fields that say what it counts."""

    fields: Mapping[str, Any]
    #: None if nothing is known of the count.
    formula: str | None
    #: False where the count depends on data.
    is_exact: bool = True
    bytes_formula: str | None = None

    def __getitem__(self, field: str) -> Any:
        return self.fields[field]

    def eval(self, params: Mapping[str, int] | None = None) -> int:
        if self.formula is None:
            raise LoopyError(f"the count of {dict(self.fields)} is not known")
        return evaluate_formula(self.formula, params or {})


def _add(formulas: Sequence[str | None]) -> str | None:
    known = [f"({formula})" if " if " in formula else formula for formula in formulas if formula is not None]
    if len(known) < len(formulas):
        return None
    return str(sum(map(int, known))) if all(map(str.isdigit, known)) else " + ".join(known)


def _matches(field: str, have: Any, wanted: Any) -> bool:
    if isinstance(wanted, (list, tuple, set, frozenset)):
        return any(_matches(field, have, choice) for choice in wanted)
    if field == "tags":
        return wanted in have
    return bool(have == (dtype_name(wanted) if field == "dtype" else wanted))


class Counts(Sequence[Row]):
    """A table of rows. Its methods return new tables."""

    def __init__(self, fields: Sequence[str], rows: Iterable[Row], has_bytes: bool = False) -> None:
        self.fields, self._rows, self._has_bytes = tuple(fields), tuple(rows), has_bytes

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows)

    def __str__(self) -> str:
        return "\n".join(" ".join(str(row[field]) for field in self.fields if row[field])
                         + f": {row.formula or 'unknown'}{'' if row.is_exact else ' (not exact)'}" for row in self)

    def _check_fields(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.fields:
                raise ArgumentError(f"the table has no field '{name}'{suggest(name, self.fields)}")

    def filter_by(self, **wanted: Any) -> Counts:
        """The rows in which each field has the given value, or one of a list of values."""
        self._check_fields(wanted)
        return self.filter_by_func(lambda row: all(_matches(key, row[key], value) for key, value in wanted.items()))

    def filter_by_func(self, keep: Callable[[Row], bool]) -> Counts:
        return Counts(self.fields, filter(keep, self), self._has_bytes)

    def group_by(self, *fields: str) -> Counts:
        """Adds up the rows that agree in `fields`, and drops the other fields."""
        self._check_fields(fields)
        groups: dict[str, list[Row]] = {}
        for row in self:
            groups.setdefault(repr([row[field] for field in fields]), []).append(row)
        return Counts(fields, (Row({field: rows[0][field] for field in fields}, _add([row.formula for row in rows]),
                                   all(row.is_exact for row in rows), _add([row.bytes_formula for row in rows]))
                               for rows in groups.values()), self._has_bytes)

    def to_bytes(self) -> Counts:
        """Counts bytes instead of elements."""
        if not self._has_bytes:
            raise ArgumentError("only counts of elements, in `memory` and `footprint`, convert to bytes")
        return Counts(self.fields, (replace(row, formula=row.bytes_formula) for row in self))

    def eval_and_sum(self, params: Mapping[str, int] | None = None) -> int:
        return sum(row.eval(params) for row in self)

    @property
    def is_exact(self) -> bool:
        return all(row.is_exact for row in self)


@dataclass(frozen=True)
class Statistics:
    ops: Counts
    memory: Counts
    sync: Counts
    footprint: Counts


def _read_row(fields: Sequence[str], row: Mapping[str, Any]) -> Row:
    def value(field: str) -> Any:
        return {int(axis): s for axis, s in row[field].items()} if field.endswith("_strides") else row[field]

    is_known = row.get("exact", True) or row["formula"] != "unknown"
    return Row({field: value(field) for field in fields}, row["formula"] if is_known else None,
               row.get("exact", True), row.get("bytes_formula") if is_known else None)


def stats(kernel: object, passes: str | Sequence[str] = (), *, entrypoint: str | None = None,
          dtypes: Mapping[str, Any] | None = None, subgroup_size: int = 32, count_redundant_work: bool = False,
          count_within_subscripts: bool = True, within: str | None = None) -> Statistics:
    """The counts after `passes`, for anything that `compile` takes. `within` selects instructions."""
    source = make_source(kernel, entrypoint)
    text = source.render(check_dtypes(source, dtypes))
    options = ["format=json", f"subgroup-size={subgroup_size}", f"count-redundant-work={count_redundant_work:d}",
               f"count-within-subscripts={count_within_subscripts:d}", *([f"within='{within}'"] if within else []),
               *([f"kernel={entrypoint}"] if entrypoint else [])]
    with tempfile.TemporaryDirectory() as folder:
        command = Command("loopy-opt", [*split_options(passes), f"--print-kernel-stats={' '.join(options)}"])
        printed, diagnostic = command.run_on(text, Path(folder), "/dev/null")
    output = printed.decode(errors="replace")
    pass_on_warnings(diagnostic)
    # The passes may have printed something before.
    kernels = json.loads(output[output.rfind('{\n  "kernels"'):])["kernels"]
    if len(kernels) != 1:
        raise ArgumentError(f"choose one of the kernels {', '.join(map(repr, kernels))} with entrypoint=")
    (tables,) = kernels.values()
    return Statistics(**{name: Counts(fields, (_read_row(fields, row) for row in tables[name]),
                                      name in ("memory", "footprint")) for name, fields in TABLES.items()})
