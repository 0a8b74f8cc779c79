import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { format } from 'node:util';
import { vi } from 'vitest';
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

/**
 * As `cli`, but from the source and in this process, which is many times faster. It has no colour,
 * and takes no input.
 */
export async function inProcess(args: string[]) {
  const { main } = await import('../../src/cli/main.js');
  const output = { stdout: '', stderr: '' };
  const spies = (['stdout', 'stderr'] as const).map((name) =>
    vi.spyOn(process[name], 'write').mockImplementation((text, done?: any) => {
      output[name] += text;
      done?.();
      return true;
    }),
  );
  const errors = vi.spyOn(console, 'error').mockImplementation((...parts) => {
    output.stderr += `${format(...parts)}\n`;
  });
  const home = scratch();
  // `main` would add its listeners to this process's streams on every call.
  const listeners = [process.stdout, process.stderr].map((it) =>
    vi.spyOn(it, 'on').mockReturnThis(),
  );
  for (const name of Object.keys(process.env)) vi.stubEnv(name, undefined);
  vi.stubEnv('HOME', home);
  vi.stubEnv('NO_COLOR', '1');
  vi.stubEnv('COLUMNS', '80');
  try {
    await main(args);
    return { status: process.exitCode ?? 0, ...output };
  } finally {
    process.exitCode = undefined;
    for (const spy of [...spies, ...listeners, errors]) spy.mockRestore();
    vi.unstubAllEnvs();
  }
}
