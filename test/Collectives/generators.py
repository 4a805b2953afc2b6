# The generators give the known answers that are published with Random123, for the digits of pi and for all ones.
# RUN: %python %s cpu
# RUN: %python %s vulkan

import sys

import numpy as np
from kernels import expect, export, run

target = sys.argv[1]
PI = ("243f6a8885a308d313198a2e03707344a4093822299f31d0082efa98ec4e6c89"
      "452821e638d01377be5466cf34e90c6cbe5466cf34e90c6cc0ac29b7c97c50dd")
ANSWERS = {
    "philox2x32": ("dd7ce038 f62a4c12", "2c3f628b ab4fd7ad"),
    "philox4x32": ("d16cfe09 94fdcceb 5001e420 24126ea1", "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    "philox2x64": ("0a5e742c2997341c b0f883d38000de5d", "65b021d60cd8310f 4d02f3222f86df20"),
    "philox4x64": ("a528f45403e61d95 38c72dbd566e9788 a5a1610e72fd18b5 57bd43b5e52b7fe6",
                   "87b092c3013fe90b 438c3c67be8d0224 9cc7d7c69cd777b6 a09caebf594f0ba0"),
    "threefry2x32": ("c4923a9c 483df7a0", "1cb996fc bb002be7"),
    "threefry4x32": ("59cd1dbb b8879579 86b5d00c ac8b6d84", "2a881696 57012287 f6c7446e a16a6732"),
    "threefry2x64": ("263c7d30bb0f0af1 56be8361d3311526", "e02cb7c4d95d277a d06633d0893b8b68"),
    "threefry4x64": ("a7e8fde591651bd9 baafd0c30138319b 84a5c1a729e685b9 901d406ccebc1ba4",
                     "29c24097942bba1b 0371bbfb0f6f4e11 3c231ffa33f83a1c cd29113fde32d168"),
}
inputs = {f"w{bits}": np.array([[int(PI[at:at + bits // 4], 16) for at in range(0, 2 * bits, bits // 4)],
                                [2**bits - 1] * 8], f"uint{bits}") for bits in (32, 64)}
lines, expected = [], {}
for name, answers in ANSWERS.items():
    words, bits = int(name[-4]), name[-2:]
    count = words + (words // 2 if name.startswith("philox") else words)
    lines.append(f"{', '.join(f'out_{name}[i, {k}]' for k in range(words))} = "
                 f"{name}({', '.join(f'w{bits}[i, {k}]' for k in range(count))})")
    expected[f"out_{name}"] = np.array([[int(word, 16) for word in row.split()] for row in answers], f"uint{bits}")
body = "\n".join(lines)
source = f"""
kernel answers
  domain {{[i]: 0 <= i < 2}}
  arg w32: uint32[2, 8]
  arg w64: uint64[2, 8]
  arg low, high: uint32[2]  {{output}}
begin
  {body}
  single[i], <> second, low[i], high[i] = philox2x32_f32(w32[i, 0], w32[i, 1], w32[i, 2])
  double[i] = philox2x32_f64(w32[i, 0], w32[i, 1], w32[i, 2])
  following[i] = philox2x32(low[i], high[i], w32[i, 2])
end
"""
out = run(export(source), [], target, **inputs)
first = expected["out_philox2x32"][:, 0]
expect(out, **expected, single=first / 2**32, low=[0x243F6A89, 0], high=[0x85A308D3, 0])
assert (out["double"] == first / 2**32 + out["following"] / 2**64).all()
