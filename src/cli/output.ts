/** Sends a result to stdout or to --output, in the format that was asked for. */
import { existsSync, realpathSync } from 'node:fs';
import { InputError, whyUnwritable } from '../errors.js';
import { printable } from '../render/escape.js';
import type { Asked, Renderer } from '../render/formats.js';
import { paragraph, styleFor } from '../render/terminal.js';
import type { Flags } from './options.js';

const BATCH_CHARACTERS = 64 * 1024;
const STDOUT_NAMES = ['-', '/dev/stdout'];

export async function emit<Result extends object, Format extends string>(
  result: Result,
  formats: Record<Format, Renderer<NoInfer<Result>>>,
  flags: Flags<Format> & Asked,
): Promise<void> {
  const { format, output, config, prices = [] } = flags;
  const file = output === undefined || STDOUT_NAMES.includes(output) ? undefined : output;
  if (file !== undefined && [...prices, config].some((path) => path && isSameFile(path, file))) {
    throw new InputError(`${file} holds this command's settings, and will not be overwritten`);
  }
  // Every format names the configuration file, which can change the figures from out of sight.
  const whole = config ? { ...result, config } : result;
  await writeOutput(await formats[format](whole, styleFor(file === undefined), flags), file);
}

/**
 * Writes a message to stderr: wrapped on a terminal, and on one line for a program or a log. Unlike
 * a plain write, `console.error` does not fail if the terminal or the pipe has gone.
 */
export function say(message: string, prefix = 'fabric-usage: '): void {
  const { isTTY, columns } = process.stderr;
  const line = prefix + message;
  console.error(
    isTTY && columns ? paragraph(line, styleFor(false, columns), '', '  ') : printable(line),
  );
}

/** Writes to a file, or to stdout. A reader that has gone away, as `head` does, is no error. */
export async function writeOutput(pieces: Iterable<string>, file?: string): Promise<void> {
  try {
    await (file === undefined ? print(batches(pieces)) : save(batches(pieces), file));
  } catch (error) {
    const { code = '', syscall } = error as NodeJS.ErrnoException;
    if (code === 'EPIPE') return;
    const why = whyUnwritable(code);
    throw syscall ? new InputError(`cannot write ${file ?? 'the output'}: ${why}`) : error;
  }
}

function isSameFile(a: string, b: string): boolean {
  return existsSync(a) && existsSync(b) && realpathSync(a) === realpathSync(b);
}

async function save(pieces: Iterable<string>, file: string): Promise<void> {
  const { belongsToHarness, writeAtomically } = await import('../pipeline/output-file.js');
  // `--output traces/*.jsonl` would otherwise destroy the first trace.
  if (await belongsToHarness(file)) {
    throw new InputError(`${file} is a trace or a part of one, and will not be overwritten`);
  }
  await writeAtomically(file, pieces);
}

async function print(pieces: Iterable<string>): Promise<void> {
  for (const piece of pieces) {
    await new Promise<void>((resolve, reject) => {
      process.stdout.write(piece, (error) => (error ? reject(error) : resolve()));
    });
  }
}

function* batches(pieces: Iterable<string>): Iterable<string> {
  let batch = '';
  for (const piece of typeof pieces === 'string' ? [pieces] : pieces) {
    if ((batch += piece).length < BATCH_CHARACTERS) continue;
    yield batch;
    batch = '';
  }
  yield batch;
}
