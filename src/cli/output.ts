import { once } from 'node:events';
import { createWriteStream } from 'node:fs';
import type { Writable } from 'node:stream';
import { InputError } from '../errors.js';
import { holdsTrace } from '../pipeline/holds-trace.js';
import type { View } from '../render/blocks.js';
import { styleFor, type Style } from '../render/terminal.js';
import type { OutputFlags } from './options.js';

export type Renderers<Result, Format extends string = string> = Record<
  Format,
  (result: Result, style: Style) => Iterable<string> | Promise<string>
>;

const BATCH_CHARACTERS = 64 * 1024;

export async function emit<Result, Format extends string>(
  result: Result,
  renderers: Renderers<Result, Format>,
  { format, output }: OutputFlags<Format>,
): Promise<void> {
  // `--output traces/*.jsonl` would otherwise destroy the first trace.
  if (output !== undefined && (await holdsTrace(output))) {
    throw new InputError(`${output} is a trace, and --output will not overwrite it`);
  }
  return writeOutput(await renderers[format](result, styleFor(output === undefined)), output);
}

/** Few runs ask for a page, so the others do not wait for its code to load. */
export async function html(view: View): Promise<string> {
  return (await import('../render/html.js')).htmlPage(view);
}

/** Writes to a file, or to stdout, where a reader that has gone away is no error. */
export async function writeOutput(pieces: Iterable<string>, file?: string): Promise<void> {
  const stream = file === undefined ? process.stdout : createWriteStream(file);
  // The failure reaches us through the write's callback.
  stream.on('error', () => {});
  try {
    if (file !== undefined) await once(stream, 'open');
    for (const batch of batches(pieces)) await write(stream, batch);
    if (file !== undefined) await once(stream.end(), 'close');
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code === 'EPIPE') return;
    const why = code === 'ENOENT' ? 'its folder does not exist' : code;
    throw syscall ? new InputError(`cannot write ${file ?? 'the output'}: ${why}`) : error;
  }
}

function write(stream: Writable, text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    stream.write(text, (error) => (error ? reject(error) : resolve()));
  });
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
