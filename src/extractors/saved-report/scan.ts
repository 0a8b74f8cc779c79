import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { JsonObject } from '../../json.js';
import type { Scanner } from '../extractor.js';
import type { Report } from './records.js';

export interface SavedDocument {
  /** All but the runs. */
  record: JsonObject;
  line: number;
  /**
   * Parsed, a report's runs take several times the memory of the audit that wrote them. They are
   * much alike, so they wait in compressed batches until they are checked one by one.
   */
  batches: Uint8Array[];
}

const RUNS_PER_BATCH = 500;

export function scanner(): Scanner<SavedDocument[], Report> {
  const documents: SavedDocument[] = [];
  const runs: JsonObject[] = [];
  const batches: Uint8Array[] = [];
  const pack = (): void => {
    batches.push(new Uint8Array(deflateRawSync(JSON.stringify(runs.splice(0)), { level: 1 })));
  };
  return {
    readItem(key, item) {
      if (key === 'runs' && runs.push(item) === RUNS_PER_BATCH) pack();
    },
    read({ schema_version, totals, gaps }, line) {
      pack();
      documents.push({
        record: { schema_version, totals: totals.whole(), gaps },
        line,
        batches: batches.splice(0),
      });
    },
    finish: () => documents,
  };
}

export function* runsIn({ batches }: SavedDocument): Generator<unknown> {
  for (const batch of batches) yield* JSON.parse(inflateRawSync(batch).toString()) as unknown[];
}
