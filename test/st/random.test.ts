import { suitesUnderMpi } from './mpi.js';

await suitesUnderMpi(4, ['random', 'order']);
