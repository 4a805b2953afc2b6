"""Runs the cases on an H100 or a later GPU, at sizes from 1 up.

    on_device.py build DIR [NAME...]             needs `loopy-compile` on the PATH, and no GPU
    python3 DIR/on_device.py run DIR [NAME...]   needs a GPU and PyTorch, and no LLVM
"""

from __future__ import annotations

import importlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

from cases import CASES

HERE = Path(__file__).resolve().parent
SIZES = [(1, 1, 1), (2, 3, 5), (8, 8, 8), (17, 33, 9), (16, 16, 16), (67, 131, 45), (64, 64, 64), (129, 257, 65),
         (136, 272, 208), (255, 96, 1001), (300, 1000, 31), (640, 528, 704), (2040, 2048, 72), (1025, 1031, 33)]


def build(folder: Path, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("cases.py", "on_device.py"):
        shutil.copy(HERE / name, folder)
    shutil.copytree(HERE.parents[3] / "python" / "loopy_mlir", folder / "loopy_mlir", dirs_exist_ok=True)
    for name in names or CASES:
        source = folder / f"{name}.knl"
        source.write_text(CASES[name].get_source())
        # Lowering by a pass leaves out Hopper's own versions. Only float64 has another instruction before it.
        chip = "sm_80" if "float64" in CASES[name].arguments else "sm_90"
        for variant, flag in {"library": "--chip=sm_90", "portable": f"--lower-to-nvvm=chip={chip}"}.items():
            subprocess.run(["loopy-compile", source, CASES[name].get_flag(), flag, "--target=cuda", "-o",
                            folder / f"{name}.{variant}.so"], check=True)


def run(folder: Path, names: list[str]) -> int:
    torch, loopy_mlir = map(importlib.import_module, ("torch", "loopy_mlir"))
    right = wrong = 0
    for name in names or CASES:
        case = CASES[name]
        kernels = {path.name: loopy_mlir.load(path) for path in sorted(folder.glob(f"{name}.*.so"))}
        types = dict(re.findall(r"(\w+): (\w+)\[", case.arguments))
        for sizes in SIZES if kernels else []:
            before = case.make_arguments(dict(zip("nml", sizes, strict=True)))
            for label, kernel in kernels.items():
                arrays = {key: torch.from_numpy(before[key]).cuda().to(getattr(torch, types[key])) for key in types}
                kernel(**(before | arrays), **case.get_scalars(dict(zip("nml", sizes, strict=True))))
                try:
                    case.check(before, {key: array.double().cpu().numpy() for key, array in arrays.items()})
                    right += 1
                except AssertionError as error:
                    print(label, sizes, error, flush=True)
                    wrong += 1
    print(f"{torch.cuda.get_device_name()}: {right} right, {wrong} wrong")
    return int(wrong > 0 or right == 0)


if __name__ == "__main__":
    if sys.argv[1] == "run":
        sys.exit(run(Path(sys.argv[2]).resolve(), sys.argv[3:]))
    build(Path(sys.argv[2]), sys.argv[3:])
