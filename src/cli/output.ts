/** Sends a result to stdout or to --output, in the format that was asked for. */
import { existsSync, realpathSync } from 'node:fs';
import { InputError, whyUnwritable } from '../errors.js';
import type { View } from '../render/blocks.js';
import { printable } from '../render/escape.js';
import { paragraph, styleFor, type Style } from '../render/terminal.js';
import type { InputFlags, OutputFlags } from './options.js';

export type Renderers<Result, Format extends string = string> = Record<
  Format,
  (result: Result, style: Style) => Iterable<string> | Promise<Iterable<string>>
>;

const BATCH_CHARACTERS = 64 * 1024;
const STDOUT_NAMES = ['-', '/dev/stdout'];

export async function emit<Result, Format extends string>(
  result: Result,
  renderers: Renderers<Result, Format>,
  { format, output, config, prices = [] }: OutputFlags<Format> & Pick<InputFlags, 'prices'>,
): Promise<void> {
  const file = output === undefined || STDOUT_NAMES.includes(output) ? undefined : output;
  if (file !== undefined && [...prices, config].some((path) => path && isSameFile(path, file))) {
    throw new InputError(`${file} holds this command's settings, and will not be overwritten`);
  }
  // Every format names the configuration file, which can change the figures from out of sight.
  const whole = config ? { ...result, config } : result;
  await writeOutput(await renderers[format](whole, styleFor(file === undefined)), file);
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

/** Few runs ask for a page, so the others do not wait for its code to load. */
export async function html(view: View): Promise<string> {
  return (await import('../render/html.js')).htmlPage(view);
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
