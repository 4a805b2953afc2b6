"""How arrays lie in memory. Mostly temporaries, whose new layout shows in the strides that the statistics give."""

import numpy as np
from case import stats, values

# Each group flips its tile top to bottom, through local memory.
FLIP = """
kernel flip
  domain {[g, i, j]: 0 <= g < n and 0 <= i < 4 and 0 <= j < 24}
  arg a: int8
  temp tile: int8[4, 24] {space=local}
begin
  tile[i, j] = a[g, i, j]
  b[g, i, j] = tile[3 - i, j]
end
"""


def flip(name, passes, strides, **more):
    values(name, FLIP, passes=["--tag-inames=tags=g:g.0,i:l.1,j:l.0", *passes], **more,
           inputs=lambda r: dict(a=r.i32(-99, 99, 5, 4, 24).astype(np.int8)), expect=lambda a: dict(b=a[:, ::-1]),
           params=dict(n=5),
           counts=[("memory", dict(variable="tile", direction="store", lid_strides=strides), 5 * 4 * 24 // 32)])


flip("axes_in_fortran_order", ["--tag-array-axes=ary-names=tile dim-tags=f,f"], {0: 4, 1: 1})

# One-byte elements, so that the alignment means the same in bytes and in elements.
flip("padding_of_a_temporary", ["--add-padding=variable=tile axis=0 align-bytes=16"], {0: 1, 1: 32},
     python_loopy="add_padding knows only arguments")

stats("padding_of_an_argument", """
kernel invert
  domain {[row, col]: 0 <= row < n and 0 <= col < 13}
  arg image: uint8[n, 13]
begin
  negative[row, col] = 255 - image[row, col]
end
""", passes=["--add-padding=variable=image axis=0 align-bytes=8", "--tag-inames=tags=row:g.0,col:l.0"],
      params=dict(n=7),
      counts=[("memory", dict(variable="image", gid_strides={0: 16}), 7 * 13),
              ("memory", dict(variable="negative", gid_strides={0: 13}), 7 * 13)])

values("axes_in_a_nesting_order", """
kernel mirror_brick
  domain {[g, i, j, k]: 0 <= g < n and 0 <= i < 2 and 0 <= j < 6 and 0 <= k < 8}
  arg a: float32
  temp brick: float32[2, 6, 8] {space=local}
begin
  brick[i, j, k] = a[g, i, j, k]
  b[g, i, j, k] = brick[1 - i, 5 - j, k] + brick[i, j, 7 - k]
end
""", passes=["--tag-inames=tags=g:g.0,i:l.2,j:l.1,k:l.0", "--tag-array-axes=ary-names=brick dim-tags=N1,N0,N2"],
       inputs=lambda r: dict(a=r.f32(3, 2, 6, 8)), expect=lambda a: dict(b=a[:, ::-1, ::-1] + a[..., ::-1]),
       params=dict(n=3),
       counts=[("memory", dict(variable="brick", direction="store", lid_strides={0: 12, 1: 1, 2: 6}), 3 * 96 // 32)])

values("axis_as_a_vector", """
kernel premultiply
  domain {[p, c, d]: 0 <= p < n and 0 <= c, d < 4}
  arg rgba: float32[n, 4]
  temp pixel, faded: float32[4] {space=private}
begin
  for p
    pixel[c] = rgba[p, c]
    faded[c] = pixel[c] * pixel[c] + 1
    result[p, d] = faded[d] * pixel[3]
  end
end
""", passes=["--tag-array-axes=ary-names=pixel,faded dim-tags=vec", "--tag-inames=tags=c:vec,d:unr",
             "--split-iname=iname=p inner-length=16 outer-tag=g.0 inner-tag=l.0"],
       creates=["p_inner"], inputs=lambda r: dict(rgba=r.f32(37, 4)),
       expect=lambda rgba: dict(result=(rgba * rgba + 1) * rgba[:, 3:]))

# Two tags fit `line` only once it has two axes. They turn its rows of 8 into columns.
values("split_axis_then_reorder", """
kernel reverse_blocks
  domain {[g, i]: 0 <= g < n and 0 <= i < 32}
  arg a: int32
  temp line: int32[32] {space=local}
begin
  line[i] = a[g, i]
  b[g, i] = line[31 - i]
end
""", passes=["--split-iname=iname=i inner-length=8 outer-tag=l.1 inner-tag=l.0", "--tag-inames=tags=g:g.0",
             "--split-array-axis=array-names=line axis-nr=0 count=8",
             "--tag-array-axes=ary-names=line dim-tags=N0,N1"],
       inputs=lambda r: dict(a=r.i32(0, 999, 3, 32)), expect=lambda a: dict(b=a[:, ::-1]),
       params=dict(n=3), counts=[("memory", dict(variable="line", direction="store", lid_strides={0: 4, 1: 1}), 3)])

values("axis_names_name_the_fetch_loops", """
kernel mix_channels
  domain {[i, c, k]: 0 <= i < n and 0 <= c < 3 and 0 <= k < 5}
  assume n >= 1
  arg mixer: float32[3, 5]
  arg sound: float32[n, 5]
begin
  mixed[i, c] = sum(k, mixer[c, k] * sound[i, k])
end
""", passes=["--set-array-axis-names=ary-names=mixer dim-names=speaker,track",
             "--add-prefetch=var-name=mixer sweep-inames=c,k",
             "--tag-inames=tags=mixer_dim_speaker:unr,mixer_dim_track:unr"],
       creates=["mixer_dim_speaker", "mixer_dim_track"],
       inputs=lambda r: dict(mixer=r.f32(3, 5), sound=r.f32(11, 5)),
       expect=lambda mixer, sound: dict(mixed=sound @ mixer.T))

# Storage

values("address_space_made_global", """
kernel smooth_logs
  domain {[i, j]: 0 <= i < 20 and 0 <= j < 19}
  arg x: float32
begin
  <> logs[i] = log(x[i])
  y[j] = logs[j] + logs[j + 1]
end
""", passes=["--set-temporary-address-space=temp-var-names=logs address-space=global"],
       inputs=lambda r: dict(x=r.f32(20)), expect=lambda x: dict(y=np.log(x[:-1] * x[1:])),
       counts=[("memory", dict(variable="logs", space="global", direction="store"), 20),
               ("memory", dict(variable="logs", space="global", direction="load"), 2 * 19)])

# Sharing the storage needs a barrier between the last read of one and the first write of the other.
values("alias_two_local_arrays", """
kernel two_reversals
  domain {[g, i]: 0 <= g < n and 0 <= i < 48}
  arg x, y: float32
  temp first, second: float32[48] {space=local}
begin
  for g, i
    first[i] = x[g, i]
    second[i] = y[g, i]
    back_x[g, i] = first[47 - i]
    back_y[g, i] = second[47 - i]
  end
end
""", passes=["--tag-inames=tags=g:g.0,i:l.0", "--alias-temporaries=names=first,second base-name-prefix=pool"],
       creates=["pool"], inputs=lambda r: dict(x=r.f32(3, 48), y=r.f32(3, 48)),
       expect=lambda x, y: dict(back_x=x[:, ::-1], back_y=y[:, ::-1]),
       params=dict(n=3), counts=[("sync", dict(kind="barrier_local"), 3)])

# Written under one name and shape, read under another.
values("base_storage_gives_two_views", """
kernel deinterleave
  domain {[g, i, j, k]: 0 <= g < n and 0 <= i < 15 and 0 <= j < 5 and 0 <= k < 3}
  arg stream: int32
  temp flat: int32[15] {space=private, base_storage=scratch}
  temp frames: int32[5, 3] {space=private, base_storage=scratch}
begin
  for g
    flat[i] = stream[g, i]  {id=fill}
    planes[g, k, j] = frames[j, k]  {dep=fill}
  end
end
""", passes=["--tag-inames=tags=g:g.0"],
       inputs=lambda r: dict(stream=r.i32(0, 999, 4, 15)),
       expect=lambda stream: dict(planes=stream.reshape(4, 5, 3).transpose(0, 2, 1)))

values("concatenate_two_temporaries", """
kernel two_tables
  domain {[c, i, j, k]: 0 <= c < 2 and 0 <= i, k < 5 and 0 <= j < 3}
  arg x, y: int32
  temp tall: int32[5, 2] {space=global}
  temp squat: int32[3, 2] {space=global}
begin
  for c
    tall[i, c] = x[i, c] * x[i, c]  {id=squares}
    squat[j, c] = -y[j, c]  {id=negatives}
    z[k, c] = tall[4 - k, c] + squat[k % 3, c]  {dep=squares:negatives}
  end
end
""", passes=["--concatenate-arrays=array-names=tall,squat new-name=both"],
       creates=["both"], inputs=lambda r: dict(x=r.i32(0, 99, 5, 2), y=r.i32(0, 99, 3, 2)),
       expect=lambda x, y: dict(z=(x * x)[::-1] - y[np.arange(5) % 3]),
       counts=[("memory", dict(variable="both", direction="store"), (5 + 3) * 2)])

values("rename_arrays_and_a_parameter", """
kernel ramp
  domain {[i]: 0 <= i < n}
  assume n >= 1
  arg a: int32
begin
  b[i] = a[i] * n + i
end
""", passes=["--rename-argument=old-name=a new-name=level", "--rename-argument=old-name=b new-name=a",
             "--rename-argument=old-name=n new-name=length"],
       inputs=lambda r: dict(level=r.i32(0, 99, 13), length=13),
       expect=lambda level, length: dict(a=level * length + np.arange(length, dtype=np.int32)))
