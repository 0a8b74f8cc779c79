import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { inject, onTestFinished } from 'vitest';

/** A folder with these files, removed when the test ends. */
export function scratch(files: Record<string, string | Uint8Array> = {}) {
  const folder = mkdtempSync(join(inject('scratchRoot'), 'test-'));
  // Removing a folder can wait long for the disk, so the next test does not wait for that. Whatever
  // is left when the run ends goes with the root.
  onTestFinished(() => void rm(folder, { recursive: true, force: true }).catch(() => {}));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export const jsonl = (records: unknown[]) =>
  records.map((it) => `${JSON.stringify(it)}\n`).join('');
