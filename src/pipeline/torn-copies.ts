/**
 * Finds the damaged files that are only copies of another file, and so lose nothing.
 *
 * Only the bytes can tell. A torn line may be the start of another run that was appended to the
 * file, and it can change what the lines after it mean. So such a copy is set aside before any
 * format sees it, and all other damage counts.
 */
import { hash } from 'node:crypto';
import { connected, groupBy, sumBy, unique } from '../collections.js';
import { readBytes } from '../input/bytes.js';
import { checkRecordSize, CorruptFileError } from '../input/limits.js';
import { parseJson } from '../json.js';
import type { FileScan } from './scan-paths.js';

const OPENING_BYTES = 1024;
const ID_OR_TIME = /\d\d:\d\d:\d\d|[\da-f]{12}|\b1\d{9}/;

/** The same for a file and its copies: a hash of its lines up to the first that closes an object. */
export function openingOf(firstChunk: Buffer): string {
  const head = firstChunk.toString('latin1', 0, OPENING_BYTES);
  const end = head.indexOf('\n', head.indexOf('}'));
  const opening = end === -1 ? head : head.slice(0, end);
  return hash('sha256', opening.trim(), 'base64');
}

/** For the path of each damaged copy, the path of its original. */
export async function findTornCopies(files: readonly FileScan[]): Promise<Map<string, string>> {
  const originals = new Map<string, string>();
  for (const alike of lookalikesAmong(files)) {
    const torn = new Map<string, string[]>();
    for (const { path } of alike.filter(isTorn)) torn.set(path, await linesOf(path));
    // Thousands of files can open alike, so a copy is tried only where its last whole line is.
    const waitingFor = groupBy(torn, ([, lines]) => lines.findLast(parseJson) ?? headOf(lines));
    const unrecognised = new Set(alike.filter((it) => it.found.length === 0).map((it) => it.path));
    alike.sort((a, b) => b.records - a.records || a.damage.length - b.damage.length);
    for (const { path } of alike) {
      torn.delete(path);
      if (torn.size === 0 || originals.has(path)) continue;
      const whole = await linesOf(path);
      const keys = unique([headOf(whole), ...whole]);
      for (const [copy, lines] of keys.flatMap((key) => waitingFor.get(key) ?? [])) {
        const isCopy = unrecognised.has(copy) ? beginsWith : holds;
        if (!torn.has(copy) || !isCopy(whole, lines)) continue;
        originals.set(copy, path);
        torn.delete(copy);
      }
    }
  }
  return originals;
}

/** Plain text among the records is common in captured output, and changes none of them. */
function isTorn({ damage }: FileScan): boolean {
  return damage.some(({ code }) => code !== 'stray_text');
}

/** Groups the files that are worth reading again. Where the opening is torn, the length must serve. */
function lookalikesAmong(files: readonly FileScan[]): FileScan[][] {
  if (!files.some(isTorn)) return [];
  // A pipe has no size, and cannot be read a second time.
  const traces = files.filter((it) => it.content === 'text' && it.size > 0);
  const tornAtStart = traces.filter(
    ({ found, damage: [it] }) => found.length > 0 && it?.code === 'torn_line' && it.line === 1,
  );
  const lengths = new Set(tornAtStart.map(({ records }) => records));
  return connected(traces, ({ opening = '', records }) =>
    lengths.has(records) ? [opening, String(records)] : [opening],
  ).filter((alike) => alike.length > 1 && alike.some(({ found }) => found.length > 0));
}

function headOf([first = '']: readonly string[]): string {
  return first.slice(0, OPENING_BYTES);
}

/** A file with no whole record could be any run's, unless it has reached an id or a time. */
function beginsWith(original: readonly string[], copy: readonly string[]): boolean {
  const text = copy.join('\n');
  return ID_OR_TIME.test(text) && original.slice(0, copy.length).join('\n').startsWith(text);
}

/** Whether the copy is the original with some of its bytes lost or zeroed. */
function holds(original: readonly string[], copy: readonly string[]): boolean {
  // Zeros that run past the original's end may have been later work. One can be its last newline.
  if (sizeOf(copy) > sizeOf(original) + 1) return false;
  let next = 0;
  for (const line of copy) {
    const expected = original[next] ?? '';
    let found = expected.startsWith(line) ? next : original.indexOf(line, next);
    if (found === -1 && parseJson(line) === undefined) {
      // Where a block is lost, a line begins as it should and ends as a later one does.
      let shared = 0;
      while (line[shared] === expected[shared]) shared++;
      const end = line.slice(shared).replace(/^\0+/, '');
      found = original.findIndex((it, at) => at >= next && it.endsWith(end));
    }
    if (found === -1) return false;
    next = found + 1;
  }
  return true;
}

function sizeOf(lines: readonly string[]): number {
  return sumBy(lines, (line) => line.length + 1);
}

/** None if the file is too large to hold, or is gone. An archive that is cut gives its start. */
async function linesOf(path: string): Promise<string[]> {
  let text = '';
  try {
    await readBytes(path, (chunk) => {
      text += chunk.toString('latin1');
      checkRecordSize(text.length);
      return true;
    });
  } catch (error) {
    if (!(error instanceof CorruptFileError)) return [];
  }
  return text.split(/[\r\n]+/).filter((line) => line !== '');
}
