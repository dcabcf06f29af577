import { availableParallelism } from 'node:os';
import { configDefaults, defineConfig } from 'vitest/config';

/** Tests named `*.full.test.ts` need Python, a browser, pretrained models, other servers or `../shared`. */
const FULL = 'test/**/*.full.test.ts';
/** Tests named `*.vllm.test.ts` need a real vLLM as well: see docs/architecture.md. */
const VLLM = 'test/**/*.vllm.test.ts';

export default defineConfig({
  test: {
    // By default one core is left idle, which on two cores is half of them.
    maxWorkers: Math.min(availableParallelism(), 4),
    projects: [
      {
        test: {
          name: 'quick',
          include: ['test/**/*.test.ts'],
          exclude: [...configDefaults.exclude, FULL, VLLM],
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
      {
        test: {
          name: 'full',
          include: [FULL],
          testTimeout: 900_000,
          hookTimeout: 900_000,
        },
      },
      {
        test: {
          name: 'vllm',
          include: [VLLM],
          // Each starts servers that take gigabytes.
          fileParallelism: false,
          testTimeout: 2_400_000,
          hookTimeout: 900_000,
        },
      },
    ],
  },
});
