/** A fault in what the caller asked for, such as a bad option or path. The message is one line. */
export class InputError extends Error {
  override name = 'InputError';
}

/** The paths lead to no file, or to no run. */
export class NothingFoundError extends InputError {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
