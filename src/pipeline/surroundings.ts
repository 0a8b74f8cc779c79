import { readdirSync, type Dirent } from 'node:fs';
import { join } from 'node:path';
import { getOrCreate } from '../collections.js';
import type { Surroundings } from '../extractors/extractor.js';
import { readBytes } from '../input/bytes.js';
import { LineSplitter } from '../input/lines.js';
import { RecordReader } from '../input/records.js';
import { isObject, type JsonObject } from '../json.js';

/**
 * Looks around for companions, and remembers what it saw. What cannot be read counts as absent,
 * and the extractor then reports the file that it needed.
 */
export function newSurroundings(): Surroundings {
  const listings = new Map<string, string[]>();
  const firstRecords = new Map<string, Promise<JsonObject | undefined>>();
  return {
    list: (folder, deep = false) =>
      getOrCreate(listings, `${deep}:${folder}`, () => listFiles(folder, deep)),
    folders: listFolders,
    firstRecord: (path) => getOrCreate(firstRecords, path, () => readFirstRecord(path)),
  };
}

function listFiles(folder: string, deep: boolean): string[] {
  return entriesIn(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) return [path];
    return deep ? listFiles(path, deep) : [];
  });
}

function listFolders(folder: string): string[] {
  return entriesIn(folder).flatMap((entry) => (entry.isFile() ? [] : join(folder, entry.name)));
}

function entriesIn(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

async function readFirstRecord(path: string): Promise<JsonObject | undefined> {
  let first: unknown;
  const ignore = (): void => {};
  const record = (value: unknown): void => void (first ??= value);
  const reader = new RecordReader({
    skimmer: undefined,
    record,
    skip: ignore,
    torn: ignore,
    text: ignore,
  });
  const lines = new LineSplitter({
    line: (...line) => (first === undefined ? reader.line(...line) : undefined),
  });
  await readBytes(path, (chunk) => {
    lines.push(chunk);
    return first === undefined;
  }).then(() => lines.flush(), ignore);
  return isObject(first) ? first : undefined;
}
