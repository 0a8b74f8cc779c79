import { readdirSync, type Dirent } from 'node:fs';
import { join } from 'node:path';
import { getOrCreate } from '../collections.js';
import type { Surroundings } from '../extractors/extractor.js';
import { readBytes } from '../input/bytes.js';
import { whole } from '../input/fields.js';
import { withRecordReader, type RecordSink } from '../input/records.js';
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
  const sink: RecordSink = {
    expected: whole,
    record: (record) => void (first ??= record.whole()),
    torn: ignore,
    text: ignore,
  };
  await withRecordReader(sink, async (reader) => {
    await readBytes(path, (chunk) => {
      reader.push(chunk);
      return first === undefined;
    });
    reader.finish();
  }).catch(ignore);
  return isObject(first) ? first : undefined;
}
