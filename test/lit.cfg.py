# ruff: noqa: F821
"""lit's settings. `config` comes from lit and from lit.site.cfg.py."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import lit.formats

tests = Path(__file__).parent
build = Path(config.build_dir)

config.name = "loopy"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".mlir", ".knl", ".test", ".py"]
config.excludes = ["Conformance", "Inputs", "Programs", "Fuzzers", "lit.cfg.py"]
config.test_source_root = str(tests)
config.test_exec_root = str(build / "test")

path = os.pathsep.join([str(build / "bin"), config.llvm_bin_dir, os.environ["PATH"]])
config.environment["PATH"] = path
config.environment["PYTHONPATH"] = str(tests / "Inputs")
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
for name in ("HOME", "CUDA_HOME", "ROCM_PATH"):
    if name in os.environ:
        config.environment[name] = os.environ[name]

config.substitutions += [("%python", config.python), ("%source", str(tests.parent)), ("%build", str(build))]
config.substitutions += [("%cmake", config.cmake), ("%cxx", config.cxx)]

config.available_features.add(platform.machine())
if config.has_static_commands:
    config.available_features.add("static-commands")
# A test that needs one of these programs says so: `REQUIRES: nvcc`.
for program in ("gcc", "mpirun", "nvcc", "oclgrind", "spirv-val"):
    if shutil.which(program, path=path):
        config.available_features.add(program)
if Path("/usr/include/hip/hip_runtime_api.h").exists():
    config.available_features.add("hip-headers")
if any(Path("/usr/lib/gcc").glob("*/*/accel/nvptx-none/mkoffload")):
    config.available_features.add("gcc-offload")

# A program that links or loads our libraries needs the sanitizers' runtime if they do.
sanitize = preload = ""
if config.is_sanitized:
    sanitize = "-fsanitize=address,undefined"
    runtime = f"-print-file-name=libclang_rt.asan-{platform.machine()}.so"
    preload = f"env LD_PRELOAD={subprocess.check_output([config.cxx, runtime], text=True).strip()}"
    # libMLIR is built without ASan, so the poisoning in LLVM's inline allocators would not be undone.
    config.environment["ASAN_OPTIONS"] = "allow_user_poisoning=0:allocator_may_return_null=1"
    config.environment["LSAN_OPTIONS"] = f"suppressions={tests / 'Inputs' / 'leaks.txt'}:print_suppressions=0"
    config.available_features.add("sanitized")
config.substitutions += [("%{sanitize}", sanitize), ("%{preload}", preload)]
