/** Run once by vitest, around all tests: the folder in which `scratch` makes its own. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';

declare module 'vitest' {
  interface ProvidedContext {
    scratchRoot: string;
  }
}

export default function setup(project: TestProject) {
  const root = mkdtempSync(join(tmpdir(), 'fabric-usage-test-'));
  project.provide('scratchRoot', root);
  return () => rmSync(root, { recursive: true, force: true, maxRetries: 3 });
}
