import { suitesUnderMpi } from './mpi.js';

await suitesUnderMpi(3, ['../st/differing', 'pending']);
