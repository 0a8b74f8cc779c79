import { getOrCreate } from '../../collections.js';
import { asString, asTime, type JsonObject } from '../../json.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import type { LogLine } from './evidence.js';
import { SCHEMA } from './format.js';

/** What one file holds of one run's log. */
export interface Piece {
  file: string;
  lines: number[];
  /** As JSON: a log is all small objects, which are slow to keep and to pass between threads. */
  records: string;
  endedAt: number | undefined;
  /** The records that name a harness's own trace. */
  traces: JsonObject[];
}

/** By run. */
export type Facts = Map<string, Piece>;

export function scanner(file: string): Scanner<Facts> {
  const runs = new Map<string, { lines: number[]; records: JsonObject[] }>();
  return {
    read(record, line) {
      if (record.schema !== SCHEMA) return;
      const id = asString(record.run) ?? digest(record);
      const run = getOrCreate(runs, id, () => ({ lines: [], records: [] }));
      run.lines.push(line);
      run.records.push(record);
    },
    finish: () =>
      new Map([...runs].map(([id, { lines, records }]) => [id, pieceOf(file, lines, records)])),
  };
}

function pieceOf(file: string, lines: number[], records: readonly JsonObject[]): Piece {
  return {
    file,
    lines,
    records: JSON.stringify(records),
    endedAt: asTime(records.find(({ record }) => record === 'end')?.time),
    traces: records.filter(({ record }) => record === 'trace'),
  };
}

export function linesOf({ file, lines, records }: Piece): LogLine[] {
  return (JSON.parse(records) as JsonObject[]).map((record, index) => ({
    record,
    file,
    line: lines[index] ?? 1,
  }));
}
