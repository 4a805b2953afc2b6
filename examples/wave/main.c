// Solves the wave equation in a cube with fixed walls. Each MPI rank keeps one
// slab of planes on its device. The same source serves every target.
//
// usage: wave CELLS STEPS [FILE]

#include "wave.h"

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  halo = 2,
  /// The interior runs in this many calls, with MPI's turn after each.
  pieces = 8
};

enum Side { below, above, sides };

typedef struct {
  loopy_library *library;
  loopy_options options;
  /// The cube has n cells a side, and the slab its planes from `start` on.
  int n, start, depth;
  /// The cells of a plane with its halo.
  int plane;
  /// Device memory.
  void *now, *next, *courant;
  int neighbor[sides];
  float *outgoing[sides], *incoming[sides];
} Slab;

static void stop(const char *message) {
  fprintf(stderr, "error: %s\n", message);
  MPI_Abort(MPI_COMM_WORLD, 1);
  exit(1);
}

static void check(loopy_status status) {
  if (status != LOOPY_OK)
    stop(loopy_last_error());
}

static float *allocateZeros(size_t count) {
  float *values = calloc(count, sizeof(float));
  if (!values)
    stop("out of memory");
  return values;
}

static size_t getBytes(const Slab *slab, int planes) {
  return sizeof(float) * slab->plane * planes;
}

static size_t getPosition(const Slab *slab, int z, int y, int x) {
  return (size_t)(z + halo) * slab->plane +
         (size_t)(y + halo) * (slab->n + 2 * halo) + x + halo;
}

static void awaitDevice(const Slab *slab) {
  check(loopy_synchronize(slab->library, &slab->options));
}

static void *copyToDevice(const Slab *slab, const float *values, size_t bytes) {
  void *memory;
  check(loopy_allocate(slab->library, bytes, &memory, &slab->options));
  check(loopy_upload(slab->library, memory, 0, values, bytes, &slab->options));
  awaitDevice(slab);
  return memory;
}

/// A pulse at rest, in a medium whose upper half is faster.
static void setInitialState(Slab *slab) {
  int n = slab->n;
  size_t cells = (size_t)slab->depth * n * n;
  float *field = allocateZeros((size_t)slab->plane * (slab->depth + 2 * halo));
  float *courant = allocateZeros(cells);
  for (int z = -halo; z < slab->depth + halo; ++z) {
    int height = slab->start + z;
    for (int y = 0; y < n && 0 <= height && height < n; ++y)
      for (int x = 0; x < n; ++x) {
        double r = hypot(height - 0.4 * n, hypot(y - 0.5 * n, x - 0.3 * n)) / n;
        field[getPosition(slab, z, y, x)] = (float)exp(-50 * r * r);
      }
  }
  for (size_t cell = 0; cell < cells; ++cell)
    courant[cell] = slab->start + (int)(cell / n / n) < n / 2 ? 0.3F : 0.45F;
  size_t bytes = getBytes(slab, slab->depth + 2 * halo);
  slab->now = copyToDevice(slab, field, bytes);
  slab->next = copyToDevice(slab, field, bytes);
  slab->courant = copyToDevice(slab, courant, cells * sizeof(float));
  free(field);
  free(courant);
}

/// The default options choose the device by the rank on this node.
static Slab createSlab(int n, int rank, int ranks) {
  Slab slab = {.library = wave_get_library(),
               .options = LOOPY_DEFAULT_OPTIONS,
               .n = n,
               .start = rank * n / ranks,
               .plane = (n + 2 * halo) * (n + 2 * halo)};
  slab.depth = (rank + 1) * n / ranks - slab.start;
  slab.options.flags = LOOPY_ON_DEVICE | LOOPY_ASYNC;
  check(loopy_create_stream(slab.library, &slab.options.stream, &slab.options));
  slab.neighbor[below] = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  slab.neighbor[above] = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
  for (int side = 0; side < sides; ++side) {
    slab.outgoing[side] = allocateZeros((size_t)halo * slab.plane);
    slab.incoming[side] = allocateZeros((size_t)halo * slab.plane);
  }
  setInitialState(&slab);
  return slab;
}

static void destroySlab(Slab *slab) {
  check(loopy_free(slab->library, slab->now, &slab->options));
  check(loopy_free(slab->library, slab->next, &slab->options));
  check(loopy_free(slab->library, slab->courant, &slab->options));
  check(loopy_destroy_stream(slab->library, &slab->options));
  loopy_close(slab->library);
  for (int side = 0; side < sides; ++side) {
    free(slab->outgoing[side]);
    free(slab->incoming[side]);
  }
}

static void advancePlanes(const Slab *slab, int first, int last) {
  if (first < last)
    check(wave_run(slab->now, slab->next, slab->courant, slab->n, slab->depth,
                   first, last, &slab->options));
}

static void startExchange(Slab *slab, MPI_Request *requests) {
  const int edge[sides] = {halo, slab->depth};
  for (int side = 0; side < sides; ++side)
    if (slab->neighbor[side] != MPI_PROC_NULL)
      check(loopy_download(slab->library, slab->next,
                           getBytes(slab, edge[side]), slab->outgoing[side],
                           getBytes(slab, halo), &slab->options));
  // This also ends the last step's uploads from `incoming`.
  awaitDevice(slab);
  for (int side = 0; side < sides; ++side) {
    MPI_Irecv(slab->incoming[side], halo * slab->plane, MPI_FLOAT,
              slab->neighbor[side], 0, MPI_COMM_WORLD, &requests[side]);
    MPI_Isend(slab->outgoing[side], halo * slab->plane, MPI_FLOAT,
              slab->neighbor[side], 0, MPI_COMM_WORLD, &requests[sides + side]);
  }
}

static void finishExchange(Slab *slab, MPI_Request *requests) {
  MPI_Waitall(2 * sides, requests, MPI_STATUSES_IGNORE);
  const int edge[sides] = {0, slab->depth + halo};
  for (int side = 0; side < sides; ++side)
    if (slab->neighbor[side] != MPI_PROC_NULL)
      check(loopy_upload(slab->library, slab->next, getBytes(slab, edge[side]),
                         slab->incoming[side], getBytes(slab, halo),
                         &slab->options));
}

/// The planes that the neighbors need go first, and travel during the rest.
static void step(Slab *slab) {
  int first = halo;
  int last = slab->depth - halo > first ? slab->depth - halo : first;
  advancePlanes(slab, 0, first);
  advancePlanes(slab, last, slab->depth);
  MPI_Request requests[2 * sides];
  startExchange(slab, requests);

  // MPI moves large messages only while it is called. A GPU works on through
  // `finishExchange`, but a CPU kernel has this thread until it returns.
  int size = (last - first + pieces - 1) / pieces;
  for (int isDone = 0; first < last;) {
    int end = isDone || first + size > last ? last : first + size;
    advancePlanes(slab, first, end);
    MPI_Testall(2 * sides, requests, &isDone, MPI_STATUSES_IGNORE);
    first = end;
  }
  finishExchange(slab, requests);

  void *older = slab->now;
  slab->now = slab->next;
  slab->next = older;
}

/// Returns the slab's cells without the halo.
static float *fetchField(const Slab *slab) {
  int planes = slab->depth + 2 * halo;
  float *field = allocateZeros((size_t)slab->plane * planes);
  check(loopy_download(slab->library, slab->now, 0, field,
                       getBytes(slab, planes), &slab->options));
  awaitDevice(slab);
  float *packed = field;
  for (int z = 0; z < slab->depth; ++z)
    for (int y = 0; y < slab->n; ++y)
      for (int x = 0; x < slab->n; ++x)
        *packed++ = field[getPosition(slab, z, y, x)];
  return field;
}

/// Writes the cube as raw float32 values in the order z, y, x.
static void save(const Slab *slab, const char *path, int rank, int ranks) {
  float *field = fetchField(slab);
  size_t cells = (size_t)slab->depth * slab->n * slab->n;
  for (int turn = 0; turn < ranks; ++turn) {
    if (turn == rank) {
      FILE *file = fopen(path, rank == 0 ? "wb" : "ab");
      if (!file || fwrite(field, sizeof(float), cells, file) != cells ||
          fclose(file) != 0)
        stop("cannot write the field");
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  free(field);
}

int main(int argc, char **argv) {
  // The kernel's threads make no MPI calls.
  int provided, rank, ranks;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc < 3 || argc > 4)
    stop("usage: wave CELLS STEPS [FILE]");
  int n = atoi(argv[1]), steps = atoi(argv[2]);
  if (n < halo * ranks || n > 16384)
    stop("CELLS must be at least twice the number of ranks, and at most 16384");

  Slab slab = createSlab(n, rank, ranks);
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  for (int i = 0; i < steps; ++i)
    step(&slab);
  awaitDevice(&slab);
  MPI_Barrier(MPI_COMM_WORLD);
  double seconds = MPI_Wtime() - start;
  if (rank == 0)
    printf("%d ranks, %d^3 cells, %d steps: %.3f s, %.3g cells/s\n", ranks, n,
           steps, seconds, pow(n, 3) * steps / seconds);

  if (argc == 4)
    save(&slab, argv[3], rank, ranks);
  destroySlab(&slab);
  MPI_Finalize();
  return 0;
}
