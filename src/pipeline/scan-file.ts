import type { Gap } from '../accounting/gaps.js';
import { fileGaps } from '../extractors/file-gaps.js';
import { extractors } from '../extractors/index.js';
import { readBytes } from '../input/bytes.js';
import { unreadCompression } from '../input/decodings.js';
import { ioFailure } from '../input/discover.js';
import { CorruptFileError, LimitError } from '../input/limits.js';
import { withRecordReader } from '../input/records.js';
import { isDatabase, withDatabase } from '../input/sqlite.js';
import { asObject } from '../json.js';
import { RecordRouter } from './record-router.js';
import { openingOf } from './torn-copies.js';

/** What a file holds. This tells a file that may be a lost run from one that is no trace at all. */
type Content =
  /** Text that is none of the kinds below. Only a trace has `found` too. */
  | 'text'
  | 'database'
  | 'empty'
  | 'binary'
  /** In a compression that is not read, such as xz. */
  | 'packed'
  /** A link that leads nowhere, or a file that vanished during the audit. */
  | 'absent'
  | 'unreadable'
  /** Nothing but error records, or an error message. */
  | 'error'
  /** Whole JSON with nothing like usage, a model or a message. */
  | 'unrelated';

/** All that is kept of one file. It is plain data, so that it can pass between threads. */
export interface Scan {
  /** What each extractor that recognised the file found. No facts: it was a side file. */
  found: { extractor: string; facts: unknown }[];
  damage: Gap[];
  records: number;
  content: Content;
  /** Why the file was not read, as a clause. */
  why?: string;
  /** Files with different openings are not copies of one another. */
  opening?: string;
}

const TRACE_LIKE_KEY = /usage|token|model|message/i;
const ERROR_KEY = /^(?:errors?|is_error|exception|traceback)$/i;
const ERROR_TEXT = /error|exception|traceback|fatal|fail|killed|not found|denied/i;

/** Reads a file of text. A database is only recognised: `scanDatabase` reads it. */
export async function scanFile(path: string): Promise<Scan> {
  const router = new RecordRouter(path, extractors);
  const scan: Scan = { found: [], damage: [], records: 0, content: 'empty' };
  const lastLine = await withRecordReader(router, async (reader) => {
    try {
      const take = (chunk: Buffer): boolean => {
        if (scan.content === 'empty') Object.assign(scan, contentOfHead(chunk));
        scan.opening ??= openingOf(chunk);
        if (scan.content === 'text') reader.push(chunk);
        return scan.content === 'text' && !router.hopeless;
      };
      await readBytes(path, take, reader.spaceFor);
      if (!router.hopeless) reader.finish();
    } catch (error) {
      noteFailure(scan, error, { file: path, line: reader.line });
    }
    return reader.lastLine;
  });

  for (const line of router.tornLines) {
    const code = line === lastLine ? 'torn_last_line' : 'torn_line';
    scan.damage.push(fileGaps.at(code, { file: path, line }));
  }
  if (scan.content === 'text' && scan.damage.length === 0) scan.content = contentOfText(router);
  if (router.firstText) {
    scan.damage.push(fileGaps.at('stray_text', { file: path, line: router.firstText.line }));
  }
  for (const [{ name }, scanner] of router.scanners) {
    scan.found.push({ extractor: name, facts: scanner.finish() });
  }
  scan.records = router.records;
  return scan;
}

/** This works on a private copy, which only the main thread can remove when a signal comes. */
export async function scanDatabase(path: string): Promise<Scan> {
  const scan: Scan = { found: [], damage: [], records: 0, content: 'database' };
  try {
    await withDatabase(path, async (database) => {
      for (const extractor of extractors) {
        const facts = await extractor.scanDatabase?.(database, path);
        if (facts === undefined) continue;
        if (database.lacksLog) scan.damage.push(fileGaps.at('log_absent', { file: path, line: 1 }));
        return scan.found.push({ extractor: extractor.name, facts });
      }
    });
  } catch (error) {
    noteFailure(scan, error, { file: path, line: 1 });
  }
  return scan;
}

function contentOfHead(head: Buffer): Pick<Scan, 'content' | 'why'> {
  if (isDatabase(head)) return { content: 'database' };
  const compression = unreadCompression(head);
  if (compression) return { content: 'packed', why: `it is packed with ${compression}: unpack it` };
  if (!head.subarray(0, 16).includes(0)) return { content: 'text' };
  return { content: 'binary', why: 'it is binary, or UTF-16 with no byte order mark' };
}

function contentOfText({ scanners, records, unclaimed, firstText }: RecordRouter): Content {
  if (scanners.size > 0) return 'text';
  const parsed = unclaimed.map((it) => it.parsed);
  if (parsed.length > 0 && parsed.every(isErrorRecord)) return 'error';
  if (firstText) return ERROR_TEXT.test(firstText.text) ? 'error' : 'text';
  if (records === 0) return 'empty';
  return parsed.some(hasTraceLikeKey) ? 'text' : 'unrelated';
}

function isErrorRecord(record: unknown): boolean {
  const { type, status, ...others } = asObject(record);
  if (type === 'error' || status === 'error') return true;
  return Object.entries(others).some(([key, value]) => ERROR_KEY.test(key) && isSet(value));
}

function isSet(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

function hasTraceLikeKey(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return Object.entries(value).some(([key, it]) => TRACE_LIKE_KEY.test(key) || hasTraceLikeKey(it));
}

function noteFailure(scan: Scan, error: unknown, place: { file: string; line: number }): void {
  if (error instanceof CorruptFileError || error instanceof LimitError) {
    const code = error instanceof LimitError ? 'input_limit' : 'corrupt_file';
    scan.damage.push(fileGaps.at(code, place, { detail: error.message }));
    return;
  }
  const failure = ioFailure(error);
  if (!failure) throw error;
  // A read can fail halfway, and the runs that were found by then must not look whole.
  if (scan.content === 'text') {
    scan.damage.push(fileGaps.at('corrupt_file', place, { detail: failure.cause }));
  }
  scan.content = failure.isAbsent ? 'absent' : 'unreadable';
  scan.why = failure.isAbsent
    ? 'it is a link that leads nowhere, or it vanished during the audit'
    : failure.cause;
}
