import type { ZodError } from 'zod';
import { isObject } from './json.js';

/** A fault in what the caller asked for, such as a bad option or path. The message is one line. */
export class InputError extends Error {
  override name = 'InputError';
}

/** The paths lead to no file, or to no run. */
export class NothingFoundError extends InputError {}

/** A misspelt option must not be ignored: `{ path }` for `{ paths }` would audit other files. */
export function requireKnownOptions<Options extends object>(
  options: Options,
  known: readonly (keyof Options & string)[],
): void {
  if (!isObject(options)) throw new InputError('the options must be an object');
  const unknown = Object.keys(options).find((key) => !known.some((name) => name === key));
  if (unknown === undefined) return;
  throw new InputError(`unknown option "${unknown}"; the options are ${known.join(', ')}`);
}

/** The command line checks its own options; this is for callers of the library. */
export function requireAmounts(options: Record<string, number | undefined>): void {
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || (Number.isFinite(value) && value >= 0)) continue;
    throw new InputError(`${name} takes a number from 0 up; not ${value}`);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

const FAULTS: Record<string, string> = {
  ENOENT: 'no such file',
  EACCES: 'permission denied',
  EISDIR: 'it is a folder',
  ENOSPC: 'the disk is full',
};

/** Says in words what the code of a system error, such as `ENOSPC`, means. */
export function faultOf(code = ''): string {
  return FAULTS[code] ?? code;
}

export function whyUnwritable(code = ''): string {
  return code === 'ENOENT' ? 'its folder does not exist' : faultOf(code);
}

/** One line on the first fault in a document, such as `entries[0].rates: ...`. */
export function firstIssue({ issues: [issue] }: ZodError): string {
  const steps = (issue?.path ?? []).map((key) =>
    typeof key === 'number' ? `[${key}]` : `.${String(key)}`,
  );
  const message = issue?.message.replace(/^Invalid (?:input|option): /, '');
  return [steps.join('').replace(/^\./, ''), message].filter(Boolean).join(': ');
}
