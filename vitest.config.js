import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/cuda/setup.ts'],
    testTimeout: 300_000,
    hookTimeout: 300_000,
    // The tests wait on one core each, and importing the library again for every file would add a quarter to the run.
    maxWorkers: '100%',
    maxConcurrency: 2,
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
  },
});
