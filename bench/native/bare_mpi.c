// The large redistributions of the benchmark in bare MPI, on 2 processes. Prints the seconds of each as JSON.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kSide = 2048, kHalf = kSide / 2, kCount = kSide * kSide, kBatches = 10, kCalls = 30 };

static float *input, *packed, *output;

static void allReduce(void) { MPI_Allreduce(input, output, kCount, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); }

static void allGather(void) {
  MPI_Allgather(input, kCount / 2, MPI_FLOAT, output, kCount / 2, MPI_FLOAT, MPI_COMM_WORLD);
}

// From halves of the rows to halves of the columns.
static void allToAll(void) {
  for (int row = 0; row < kHalf; ++row) {
    for (int peer = 0; peer < 2; ++peer) {
      memcpy(packed + (peer * kHalf + row) * kHalf, input + row * kSide + peer * kHalf, kHalf * sizeof(float));
    }
  }
  MPI_Alltoall(packed, kCount / 4, MPI_FLOAT, output, kCount / 4, MPI_FLOAT, MPI_COMM_WORLD);
}

static double secondsOf(void (*call)(void)) {
  double best = 1e9;
  for (int batch = 0; batch < kBatches; ++batch) {
    double seconds = -MPI_Wtime();
    for (int i = 0; i < kCalls; ++i) call();
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (seconds < best) best = seconds;
  }
  return best / kCalls;
}

int main(void) {
  int rank = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  input = malloc(3 * kCount * sizeof(float));
  if (!input) MPI_Abort(MPI_COMM_WORLD, 1);
  packed = input + kCount;
  output = packed + kCount;
  for (int i = 0; i < kCount; ++i) input[i] = (float)i;
  const double reduce = secondsOf(allReduce), gather = secondsOf(allGather), exchange = secondsOf(allToAll);
  if (rank == 0) {
    printf("{\"all_reduce_large\": %g, \"all_gather_large\": %g, \"all_to_all_large\": %g}\n", reduce, gather, exchange);
  }
  MPI_Finalize();
}
