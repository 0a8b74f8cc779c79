import { defineConfig } from 'vitest/config';
import { compileKernel } from './scripts/compile-kernel.js';

export default defineConfig({
  plugins: [compileKernel()],
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/scratch-root.ts',
    testTimeout: 60_000,
    isolate: false,
    maxWorkers: '100%',
    // As in bin/fabric-usage.js, V8 spends less time optimising. It also collects garbage less often.
    execArgv: ['--max-inlined-bytecode-size-cumulative=100', '--min-semi-space-size=32'],
  },
});
