/** What `shardwise doctor` runs under MPI. */
import { sumsAcrossRanks } from './probe.js';

process.exitCode = sumsAcrossRanks('mpi') ? 0 : 1;
