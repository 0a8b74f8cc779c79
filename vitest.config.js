import { defineConfig } from 'vitest/config';
import { compileKernel } from './scripts/compile-kernel.js';

export default defineConfig({
  plugins: [compileKernel()],
  test: { include: ['test/**/*.test.ts'], testTimeout: 60_000, isolate: false, maxWorkers: '100%' },
});
