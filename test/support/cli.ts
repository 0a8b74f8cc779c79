import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { scratch } from './scratch.js';

export const ROOT = join(import.meta.dirname, '../..');
export const BIN = join(ROOT, 'bin/fabric-usage.js');

/** Runs the built command from the project's root, with an empty home and environment. */
export function cli(
  args: string[],
  options: { input?: string | Uint8Array; env?: Record<string, string>; cwd?: string } = {},
) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [BIN, ...args], {
    cwd: options.cwd ?? ROOT,
    env: { HOME: scratch(), ...options.env },
    input: options.input,
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
  return { status, stdout, stderr };
}
