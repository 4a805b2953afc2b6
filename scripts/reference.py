#!/usr/bin/env python3
"""Writes docs/reference/ from the ODS records and from the tests that serve as examples."""

from __future__ import annotations

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = ROOT / "include" / "LoopyDialect"
PAGES = ROOT / "docs" / "reference"
OP_EXAMPLES = ROOT / "test" / "Dialect" / "roundtrip.mlir"
NOTICE = "<!-- Written by scripts/reference.py. Change the .td file or the example, and run that. -->"

Record = dict[str, Any]


@dataclass
class Option:
    flag: str
    type: str
    is_list: bool
    default: str
    help: str


@dataclass
class Example:
    """A test of the form `# RUN: loopy-opt %s FLAGS | FileCheck %s`."""

    path: Path
    flags: list[str]
    kernel: str
    shown: list[str]


@dataclass
class Pass:
    flag: str
    summary: str
    description: str
    options: list[Option]
    has_op: bool

    @property
    def op(self) -> str:
        return "transform.loopy." + self.flag.replace("-", "_")


def read_records(file: Path) -> dict[str, Any]:
    program = shutil.which("llvm-tblgen-22") or shutil.which("llvm-tblgen")
    if not program:
        sys.exit("error: llvm-tblgen is not on the PATH")
    upstream = Path(program).resolve().parent.parent / "include"
    command = [program, "--dump-json", f"-I{INCLUDE.parent}", f"-I{upstream}", f"-I{file.parent}", str(file)]
    records: dict[str, Any] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return records


def instances(records: dict[str, Any], base: str, key: str) -> list[Record]:
    return sorted((records[name] for name in records["!instanceof"][base]), key=lambda record: str(record[key]))


def prose(text: str) -> str:
    return textwrap.dedent(text).strip()


def read_passes(file: Path) -> list[Pass]:
    records = read_records(file)

    def option(record: Record) -> Option:
        is_list = "ListOption" in record["!superclasses"]
        return Option(record["argument"], record["type"], is_list, record["defaultValue"], record["description"])

    return [
        Pass(
            record["argument"],
            record["summary"],
            prose(record["description"]),
            [option(records[entry["def"]]) for entry in record["options"]],
            "Loopy_Pass" in record["!superclasses"],
        )
        for record in instances(records, "Pass", "argument")
    ]


def read_groups() -> dict[Path, list[Pass]]:
    """The passes of each .td file, transformations first."""
    return {
        file: read_passes(file)
        for folder in ("Transforms", "Conversion")
        for file in sorted((INCLUDE / folder).glob("*Passes.td"))
    }


def read_example(flag: str) -> Example:
    path = ROOT / "test" / "Examples" / f"{flag}.knl"
    if not path.exists() and not (path := path.with_suffix(".mlir")).exists():
        sys.exit(f"error: --{flag} has no example in test/Examples/{flag}.knl")
    text = re.sub(r"\\\n(#|//) RUN:", " ", path.read_text())
    command = re.search(r"RUN: loopy-opt %s (.*?) *(2>&1 *)?\| *FileCheck", text)
    flags = shlex.split(command[1]) if command else []
    if f"--{flag}" not in (word.partition("=")[0] for word in flags):
        sys.exit(f"error: {path} has no line 'RUN: loopy-opt %s --{flag}... | FileCheck %s'")
    shown = re.findall(r"^ *(?:#|//) CHECK(?:-DAG|-NEXT|-LABEL|-SAME)?: *(.*)", text, re.MULTILINE)
    kernel = re.sub(r"^ *(#|//) (RUN|REQUIRES|CHECK[-A-Z0-9]*):.*\n", "", text, flags=re.MULTILINE)
    return Example(path, flags, kernel.strip(), [re.sub(r"\{\{.*?\}\}+|\[\[[A-Z].*?\]\]", "…", line) for line in shown])


def as_transform_op(transformation: Pass, options: str) -> tuple[str, list[str]]:
    """The op's options for those of the flag, and the kernels that are its target."""
    declared = {option.flag: option for option in transformation.options}
    entries, kernels = [], []
    for word in shlex.split(options):
        key, has_value, value = word.partition("=")
        option = declared[key]
        items = value.split(",") if option.is_list and "(" not in value else [value if has_value else "true"]
        if key in ("kernel", "kernels"):
            kernels = items
            continue
        text = ", ".join(json.dumps(item) if option.type == "std::string" else item for item in items)
        entries.append(key.replace("-", "_") + " = " + (f"[{text}]" if option.is_list else text))
    return (f" ({', '.join(entries)})" if entries else ""), kernels


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def block(language: str, text: str) -> str:
    return f"```{language}\n{text}\n```"


def link(path: Path) -> str:
    return f"[`{path.relative_to(ROOT)}`](../../{path.relative_to(ROOT)})"


def describe_option(option: Option) -> list[str]:
    kind = {"std::string": "text", "bool": "flag"}.get(option.type, "integer")
    default = option.default.strip('"')
    return [f"`{option.flag}`", f"{kind} list" if option.is_list else kind, default and f"`{default}`", option.help]


def describe_pass(entry: Pass) -> list[str]:
    example = read_example(entry.flag)
    parts = [f"## `--{entry.flag}`", entry.summary + ".", entry.description]
    if entry.options:
        parts.append(table(["option", "type", "default", "meaning"], [describe_option(o) for o in entry.options]))
    words = [re.sub(r"^([^=]*=)(.*[ *$()<>'].*)", r'\1"\2"', word) for word in example.flags]
    parts += [
        f"Example, from {link(example.path)}:",
        block("mlir" if example.path.suffix == ".mlir" else "", example.kernel),
        block("sh", " ".join(["loopy-opt", example.path.name, *words])),
    ]
    if example.shown:
        parts += ["The output has:", block("", "\n".join(example.shown))]
    if entry.has_op:
        flags = (word.partition("=") for word in example.flags)
        options, _ = as_transform_op(entry, next(value for key, _, value in flags if key == f"--{entry.flag}"))
        parts += ["As a transform op:", block("mlir", f"{entry.op} %target{options} : (!transform.any_op) -> ()")]
    return parts


def find_op_example(name: str) -> str:
    """The shortest use of the op in the dialect's test, with its regions."""
    pattern = rf"^( *)(?:%.* = )?{re.escape(name)}\b(?:.*[^{{\n]$|$|.*\{{\n(?:\1[ }}].*\n|\n)*?\1\}}$)"
    text = re.sub(r"^ *//.*\n", "", OP_EXAMPLES.read_text(), flags=re.MULTILINE)
    uses = [textwrap.dedent(use[0]) for use in re.finditer(pattern, text, re.MULTILINE)]
    if not uses:
        sys.exit(f"error: {name} has no example in {OP_EXAMPLES}")
    return min(uses, key=len)


def describe_op(records: dict[str, Any], op: Record, name: str) -> list[str]:
    rows = []
    for field in ("arguments", "regions", "results"):
        for value, label in op[field]["args"]:
            constraint = records[value["def"]]
            constraint = records[constraint["constraint"]["def"]] if "constraint" in constraint else constraint
            is_attribute = "Attr" in constraint["!superclasses"]
            role = "attribute" if is_attribute else "operand" if field == "arguments" else field[:-1]
            summary = constraint["summary"] or constraint.get("cppType", "").rpartition("::")[2]
            rows.append([f"`{label}`", role, ("optional " if constraint.get("isOptional") else "") + summary])
    description = prose(op["description"])
    parts = [f"## `{name}`", op["summary"][0].upper() + op["summary"][1:] + ".", description]
    if name.startswith("loopy."):
        example = find_op_example(name)
        parts += [] if "```" in description else [block("mlir", example)]
    return [*parts, table(["name", "role", "holds"], rows) if rows else ""]


def describe_dialect() -> list[str]:
    records = read_records(INCLUDE / "Dialect" / "LoopyOps.td")
    parts = ["# The `loopy` dialect", prose(records["Loopy_Dialect"]["description"])]
    parts.append(f"[The introduction](../dialect.md) puts the ops together, and {link(OP_EXAMPLES)} uses each.")
    for op in instances(records, "Op", "opName"):
        parts += describe_op(records, op, "loopy." + op["opName"])
    for attribute in instances(records, "AttrDef", "mnemonic"):
        parts += [f"## `#loopy.{attribute['mnemonic']}`", attribute["summary"].capitalize() + "."]
        parts.append(prose(attribute["description"]))
    types = instances(records, "Loopy_Handle", "mnemonic")
    return [*parts, "## Types", table(["type", "is"], [[f"`!loopy.{t['mnemonic']}`", t["summary"]] for t in types])]


def build_pages() -> dict[str, str]:
    pages = {"dialect.md": describe_dialect()}
    index, ops = [], []
    for file, passes in read_groups().items():
        group = file.stem.removesuffix("Passes")
        page = f"{group.lower()}-passes.md"
        pages[page] = [f"# {group} passes", *(part for entry in passes for part in describe_pass(entry))]
        for entry in passes:
            anchor = f"{page}#--{entry.flag}"
            index.append([f"[`--{entry.flag}`]({anchor})", entry.summary])
            if entry.has_op:
                keys = [f"`{o.flag.replace('-', '_')}`" for o in entry.options if o.flag not in ("kernel", "kernels")]
                ops.append([f"[`{entry.op}`]({anchor})", ", ".join(keys)])
    records = read_records(INCLUDE / "Transforms" / "TransformOps.td")
    pages["transform-ops.md"] = [
        "# Transform ops",
        "[The transform dialect](../transform-dialect.md) explains their handles, results and failures.",
        *describe_op(records, records["Loopy_MatchOp"], "transform.loopy.match"),
        *describe_op(records, records["Loopy_ConvertLinalgOp"], "transform.loopy.convert_linalg_to_loopy"),
        "## The ops of passes",
        table(["op", "options"], sorted(ops)),
    ]
    pages["README.md"] = [
        "# Reference",
        "The [ops of the dialect](dialect.md), the [transform ops](transform-ops.md), and the passes below. "
        "`scripts/reference.py` writes these pages from the `.td` files and from `test/Examples/`, "
        "and a test fails until it has been run after a change to those.",
        table(["pass", "does"], index),
    ]
    return {name: "\n\n".join(filter(None, [NOTICE, *parts])) + "\n" for name, parts in pages.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is out of date")
    check = parser.parse_args().check
    pages = build_pages()
    present = {path.name: path.read_text() for path in PAGES.glob("*.md")}
    stale = sorted(name for name in {*pages, *present} if pages.get(name) != present.get(name))
    if check and stale:
        sys.exit(f"error: out of date in docs/reference: {', '.join(stale)}; run scripts/reference.py")
    PAGES.mkdir(exist_ok=True)
    for name in stale:
        if name in pages:
            (PAGES / name).write_text(pages[name])
        else:
            (PAGES / name).unlink()


if __name__ == "__main__":
    main()
