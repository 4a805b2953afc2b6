"""Whole applications: spectral elements, n-body, seismic waves and finite elements."""

import numpy as np
from case import values

# The volume term of the 2-D Euler equations on layered spectral elements, one kernel for each direction.
# The fields of `q` are density, two momenta and energy. `metric` holds two normals and the inverse Jacobian.

FIELDS = ["mass", "xmom", "ymom", "heat"]


def volume_kernel(direction, node, target, normal):
    return f"""
kernel volume_{direction}
  domain {{[e, k, j, i, m]: 0 <= e < elements and 0 <= k, j, i, m < points}}
  assume elements >= 1
  arg q, rhs: float32[elements, points, points, points, 4]
  arg metric: float32[5, elements, points, points, points]
  arg diff: float32[points, points]
  arg gamma: float32
begin
  for e, k, j, i, m
    <> rho = q[e, k, {node}, 0]
    <> mx = q[e, k, {node}, 1]
    <> my = q[e, k, {node}, 2]
    <> energy = q[e, k, {node}, 3]
    <> nx = metric[{normal}, e, k, {node}]
    <> ny = metric[{normal + 1}, e, k, {node}]
    <> pressure = (gamma - 1) * (energy - (mx * mx + my * my) / (2 * rho))
    <> speed = (nx * mx + ny * my) / rho
    <> mass = rho * speed
    <> xmom = mx * speed + nx * pressure
    <> ymom = my * speed + ny * pressure
    <> heat = (energy + pressure) * speed
    <> slope = diff[{target}, m]
    <> jinv = metric[4, e, k, j, i]
    rhs[e, k, j, i, 0] = rhs[e, k, j, i, 0] - jinv * slope * mass {{id=add_mass_{direction}}}
    rhs[e, k, j, i, 1] = rhs[e, k, j, i, 1] - jinv * slope * xmom {{id=add_xmom_{direction}}}
    rhs[e, k, j, i, 2] = rhs[e, k, j, i, 2] - jinv * slope * ymom {{id=add_ymom_{direction}}}
    rhs[e, k, j, i, 3] = rhs[e, k, j, i, 3] - jinv * slope * heat {{id=add_heat_{direction}}}
  end
end
"""


def euler_volume(q, metric, diff, gamma, rhs):
    rho, mx, my, energy = np.moveaxis(q.astype(np.float64), -1, 0)
    pressure = (gamma - 1) * (energy - (mx**2 + my**2) / rho / 2)
    along_x = np.stack([mx, mx * mx / rho + pressure, mx * my / rho, (energy + pressure) * mx / rho], -1)
    along_y = np.stack([my, mx * my / rho, my * my / rho + pressure, (energy + pressure) * my / rho], -1)
    rx, ry, sx, sy, jinv = metric[..., None]
    divergence = (np.einsum("im,ekjmf->ekjif", diff, rx * along_x + ry * along_y)
                  + np.einsum("jm,ekmif->ekjif", diff, sx * along_x + sy * along_y))
    return dict(rhs=(rhs - jinv * divergence).astype(np.float32))


def fused_on_the_grid(points):
    return ["--fuse-kernels=kernels=volume_r,volume_s suffixes=_r,_s",
            "--add-nosync=scope=any source=writes:rhs sink=writes:rhs force=true",  # the increments commute
            f"--fix-parameters=values=points:{points}",
            "--prioritize-loops=loop-priority=e,k,j,i",
            "--tag-inames=tags=e:g.0,j:l.1,i:l.0",
            "--add-prefetch=var-name=diff[:,:] fetch-outer-inames=e default-tag=l.auto"]


def fluxes_in_local_memory():
    """Each flux is computed once for each node of a layer. The four of a direction take turns in one tile."""
    scalars = ["rho", "mx", "my", "energy", "nx", "ny", "pressure", "speed", "slope", "jinv", *FIELDS]
    passes = [f"--assignment-to-subst=lhs-name={name}_{direction}" for name in scalars for direction in "rs"]
    for field in FIELDS:
        for direction, sweep in [("r", "j,m"), ("s", "m,i")]:
            flux = f"{field}_{direction}"
            passes += [f"--precompute=subst-use={flux}_subst sweep-inames={sweep} precompute-inames=jj,ii"
                       f" temporary-name={flux}_tile temporary-address-space=local precompute-outer-inames=e,k",
                       f"--rename-iname=old-iname=m new-iname=m_{field} within=id:add_{flux} existing-ok=true"]
    return [*passes, "--tag-inames=tags=jj:l.1,ii:l.0",
            *("--alias-temporaries=names=" + ",".join(f"{field}_{direction}_tile" for field in FIELDS)
              for direction in "rs")]


STATE_IN_REGISTERS = [
    "--add-prefetch=var-name=q[e,k,jj,ii,:] dim-arg-names=q_e,q_k,q_j,q_i,q_field",
    "--buffer-array=var-name=rhs buffer-inames= fetch-bounding-box=true default-tag=for init-expression=0"
    " store-expression='base + buffer'"]
VECTORS_AND_COMMON_FACTORS = [
    "--tag-array-axes=ary-names=q,rhs dim-tags=N3,N2,N1,N0,vec",
    "--tag-array-axes=ary-names=q_fetch,rhs_buf dim-tags=vec",
    "--tag-array-axes=ary-names=diff_fetch dim-tags=f,f",
    "--tag-inames=tags=q_field:vec,rhs_init_4:vec,rhs_store_4:vec",
    "--collect-common-factors-on-increment=var-name=rhs_buf"]


def euler(name, points, passes, **more):
    nodes = (3, points, points, points)
    values(name, volume_kernel("r", "j, m", "i", 0) + volume_kernel("s", "m, i", "j", 2),
           passes=[*fused_on_the_grid(points), *passes], expect=euler_volume, **more,
           inputs=lambda r: dict(q=r.f32(*nodes, 4), metric=r.f32(5, *nodes), diff=r.f32(points, points) - 1,
                                 gamma=1.375, rhs=r.f32(*nodes, 4)))


euler("euler_fused_with_prefetched_matrix", 5, [], creates=["diff_fetch"])
euler("euler_fluxes_share_local_memory", 7, fluxes_in_local_memory(), creates=["mass_r_tile", "heat_s_tile"])
euler("euler_state_in_registers", 5, [*fluxes_in_local_memory(), *STATE_IN_REGISTERS], creates=["q_fetch", "rhs_buf"])
euler("euler_vectors_and_common_factors", 6,
      [*fluxes_in_local_memory(), *STATE_IN_REGISTERS, *VECTORS_AND_COMMON_FACTORS], creates=["q_fetch", "rhs_buf"])

# Softened gravity. A group stages one tile of bodies at a time in local memory.


def gravity(position, mass, softening):
    apart = position[None].astype(np.float64) - position[:, None]
    pull = mass * ((apart**2).sum(-1) + softening) ** -1.5
    return dict(acceleration=np.einsum("ij,ijd->id", pull, apart).astype(np.float32))


values("nbody_tiled", """
kernel gravity
  domain {[i, j, a, b, c, d]: 0 <= i, j < n and 0 <= a, b, c, d < 3}
  assume n >= 1
  arg position: float32[n, 3]
  arg mass: float32[n]
  arg softening: float32
  temp total: float32[3] {space=private}
begin
  apart(axis) := position[j, axis] - here[axis]
  for i
    for a
      <> here[a] = position[i, a] {id=own}
      total[a] = 0 {id=clear}
    end
    for j
      <> square = softening + sum(b, apart(b) * apart(b))
      <> pull = mass[j] / (square * sqrt(square))
      total[c] = total[c] + pull * apart(c) {id=add, dep=clear}
    end
    acceleration[i, d] = total[d] {dep=add}
  end
end
""", passes=["--expand-subst",
             "--split-iname=iname=i inner-length=32 outer-tag=g.0 inner-tag=l.0",
             "--split-iname=iname=j inner-length=32",
             "--add-prefetch=var-name=position sweep-inames=j_inner,b,c dim-arg-names=body,axis within='not id:own'"
             " fetch-outer-inames=i_outer,j_outer temporary-address-space=local",
             "--add-prefetch=var-name=mass sweep-inames=j_inner fetch-outer-inames=i_outer,j_outer default-tag=l.auto",
             "--tag-inames=tags=body:l.0,axis:unr,a:unr,b:unr,c:unr,d:unr",
             "--prioritize-loops=loop-priority=j_outer,j_inner"],
       creates=["position_fetch", "mass_fetch"],
       inputs=lambda r: dict(position=r.f32(83, 3), mass=r.f32(83), softening=0.0625), expect=gravity)

# Acoustic waves as a finite-difference compiler would emit them: three rotating time levels with a halo of 2,
# a fourth-order Laplacian, and sources and receivers that lie between grid points.

ACOUSTIC = """
kernel forward
  domain {[t]: 0 <= t < steps}
  domain {[x, y, z]: 2 <= x < nx + 2 and 2 <= y < ny + 2 and 2 <= z < nz + 2}
  domain {[s, sx, sy, sz]: 0 <= s < sources and 0 <= sx, sy, sz < 2}
  domain {[r, rx, ry, rz]: 0 <= r < receivers and 0 <= rx, ry, rz < 2}
  assume nx, ny, nz, receivers >= 1
  arg u: float32[3, nx + 4, ny + 4, nz + 4] {atomic}
  arg courant: float32[nx, ny, nz]
  arg wavelet: float32[steps, sources]
  arg source_cell: int32[sources, 3]
  arg source_offset: float32[sources, 3]
  arg receiver_cell: int32[receivers, 3]
  arg receiver_offset: float32[receivers, 3]
  arg trace: float32[steps, receivers]
  option seq_dependencies
begin
  now(dx, dy, dz) := u[t % 3, x + dx, y + dy, z + dz]
  ring(d) := now(d, 0, 0) + now(-d, 0, 0) + now(0, d, 0) + now(0, -d, 0) + now(0, 0, d) + now(0, 0, -d)
  laplacian := (16 * ring(1) - ring(2) - 90 * now(0, 0, 0)) / 12
  coasting := 2 * now(0, 0, 0) - u[(t + 2) % 3, x, y, z]
  hat(corner, offset) := if(corner == 1, offset, 1 - offset)
  part(a, b, c) := hat(a, receiver_offset[r, 0]) * hat(b, receiver_offset[r, 1]) * hat(c, receiver_offset[r, 2])
  for t
    u[(t + 1) % 3, x, y, z] = coasting + courant[x - 2, y - 2, z - 2] * laplacian {atomic=init}
    ... gbarrier
    for s, sx, sy, sz
      <> px = source_cell[s, 0] + sx
      <> py = source_cell[s, 1] + sy
      <> pz = source_cell[s, 2] + sz
      <> share = hat(sx, source_offset[s, 0]) * hat(sy, source_offset[s, 1]) * hat(sz, source_offset[s, 2])
      <> kick = share * wavelet[t, s] * courant[px, py, pz]
      u[(t + 1) % 3, px + 2, py + 2, pz + 2] = u[(t + 1) % 3, px + 2, py + 2, pz + 2] + kick {atomic}
    end
    ... gbarrier
    for r
      <> qx = receiver_cell[r, 0] + 2
      <> qy = receiver_cell[r, 1] + 2
      <> qz = receiver_cell[r, 2] + 2
      trace[t, r] = sum((rx, ry, rz), part(rx, ry, rz) * u[(t + 1) % 3, qx + rx, qy + ry, qz + rz])
    end
    ... gbarrier
  end
end
"""
GRID = (7, 9, 11)


def survey(r, sources):
    def cells(count):
        return np.stack([r.i32(0, extent - 1, count) for extent in GRID], axis=1)

    source_cell = cells(sources)
    source_cell[1::2] = source_cell[:1]  # many sources in one cell, so that the atomics matter
    return dict(u=np.pad(r.f32(3, *GRID) - 1, [(0, 0), (2, 2), (2, 2), (2, 2)]), courant=r.f32(*GRID) / 10,
                wavelet=r.f32(7, sources), source_cell=source_cell, source_offset=r.f32(sources, 3) - 0.5,
                receiver_cell=cells(13), receiver_offset=r.f32(13, 3) - 0.5)


def acoustic(u, courant, wavelet, source_cell, source_offset, receiver_cell, receiver_offset):
    def trilinear(cell, offset):
        weights = np.zeros((len(cell), *GRID))
        for point, (x, y, z), fractions in zip(weights, cell, offset, strict=False):
            point[x:x + 2, y:y + 2, z:z + 2] = np.einsum("i,j,k", *([1 - f, f] for f in fractions))
        return weights

    u, inside, trace = u.astype(np.float64), (slice(2, -2),) * 3, []
    taps = {-2: -1 / 12, -1: 4 / 3, 0: -5 / 2, 1: 4 / 3, 2: -1 / 12}
    for t, amplitudes in enumerate(wavelet):
        before, now, after = u[(t - 1) % 3], u[t % 3], u[(t + 1) % 3]
        laplacian = sum(tap * np.roll(now, shift, axis) for shift, tap in taps.items() for axis in range(3))
        forcing = np.tensordot(amplitudes, trilinear(source_cell, source_offset), 1)
        after[inside] = (2 * now - before)[inside] + courant * (laplacian[inside] + forcing)
        trace.append(np.tensordot(trilinear(receiver_cell, receiver_offset), after[inside], 3))
    return dict(u=u.astype(np.float32), trace=np.array(trace, np.float32))


def wave(name, sources):
    values(name, ACOUSTIC, inputs=lambda r: survey(r, sources), expect=acoustic,
           passes=["--split-iname=iname=z inner-length=8 outer-tag=g.0 inner-tag=l.0",
                   "--split-iname=iname=y inner-length=4 outer-tag=g.1 inner-tag=l.1",
                   "--split-iname=iname=s inner-length=8 outer-tag=g.0 inner-tag=l.0",
                   "--split-iname=iname=r inner-length=8 outer-tag=g.0 inner-tag=l.0"])


wave("acoustic_wave", sources=19)
wave("acoustic_wave_without_sources", sources=0)

# The residual of -div((1 + u^2) grad u) = load on bilinear quadrilaterals, with 2 x 2 Gauss points.

CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
FACTORS = (1 + CORNERS[:, None] * CORNERS / np.sqrt(3)) / 2  # [point, corner, axis]
BASIS = FACTORS.prod(-1)
SLOPES = CORNERS * FACTORS[..., ::-1] / 2


def table(rows):
    return "[" + ",\n    ".join(str(row.tolist()) for row in rows) + "]"


def warped_mesh(r):
    number = r.rng.permutation(8 * 11).reshape(8, 11).astype(np.int32)
    cells = np.stack([number[:-1, :-1], number[1:, :-1], number[1:, 1:], number[:-1, 1:]], -1).reshape(-1, 4)
    xy = np.empty((88, 2))
    xy[number] = np.moveaxis(np.indices((8, 11)), 0, -1) + r.f64(8, 11, 2) / 3
    return dict(cells=cells, xy=xy, u=r.f64(88), load=0.3, residual=r.f64(88))


def assemble(cells, xy, u, load, residual):
    for nodes in cells:
        for basis, slopes in zip(BASIS, SLOPES, strict=False):
            jacobian = xy[nodes].T @ slopes
            gradients = slopes @ np.linalg.inv(jacobian)
            flux = (1 + (basis @ u[nodes]) ** 2) * (u[nodes] @ gradients)
            residual[nodes] += np.linalg.det(jacobian) * (gradients @ flux - load * basis)
    return dict(residual=residual)


values("finite_element_residual", f"""
kernel assemble
  domain {{[c]: 0 <= c < cell_count}}
  domain {{[g, p, b, s]: 0 <= g, p, b, s < 4}}
  domain {{[a0, a1, a2, a3, a4, a5, a6]: 0 <= a0, a1, a2, a3, a4, a5, a6 < 4}}
  arg cells: int32[cell_count, 4]
  arg xy: float64[node_count, 2]
  arg u: float64[node_count]
  arg load: float64
  arg residual: float64[node_count] {{atomic}}
  const weight: float64[4] = [1, 1, 1, 1]
  const basis: float64[4, 4] = {table(BASIS)}
  const d_xi: float64[4, 4] = {table(SLOPES[..., 0])}
  const d_eta: float64[4, 4] = {table(SLOPES[..., 1])}
  option seq_dependencies
begin
  for c
    for g
      <> node[g] = cells[c, g]
      <> x[g] = xy[node[g], 0]
      <> y[g] = xy[node[g], 1]
      <> w[g] = u[node[g]]
      <float64> element[g] = 0
    end
    for p
      <> value = sum(a0, basis[p, a0] * w[a0])
      <> x_xi = sum(a1, d_xi[p, a1] * x[a1])
      <> x_eta = sum(a2, d_eta[p, a2] * x[a2])
      <> y_xi = sum(a3, d_xi[p, a3] * y[a3])
      <> y_eta = sum(a4, d_eta[p, a4] * y[a4])
      <> w_xi = sum(a5, d_xi[p, a5] * w[a5])
      <> w_eta = sum(a6, d_eta[p, a6] * w[a6])
      <> area = x_xi * y_eta - x_eta * y_xi
      <> flux_x = (1 + value * value) * (w_xi * y_eta - w_eta * y_xi) / area
      <> flux_y = (1 + value * value) * (w_eta * x_xi - w_xi * x_eta) / area
      for b
        <> test_x = d_xi[p, b] * y_eta - d_eta[p, b] * y_xi
        <> test_y = d_eta[p, b] * x_xi - d_xi[p, b] * x_eta
        element[b] = element[b] + weight[p] * (flux_x * test_x + flux_y * test_y - area * load * basis[p, b])
      end
    end
    residual[node[s]] = residual[node[s]] + element[s] {{atomic}}
  end
end
""", passes=["--split-iname=iname=c inner-length=32 outer-tag=g.0 inner-tag=l.0", "--tag-inames=tags=g:unr,s:unr"],
       inputs=warped_mesh, expect=assemble)
