import { OUTCOMES, type Outcome } from '../../accounting/evidence.js';
import { getOrCreate } from '../../collections.js';
import { asString, asTime, type JsonObject } from '../../json.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { RECORDERS, SCHEMA, VERSIONS, type Recorder } from './format.js';
import { readStep, type Step } from './steps.js';

/** What one file holds of one run's log. */
export interface Piece {
  file: string;
  steps: Step[];
  /** The harnesses' own traces that it names, and whether each had begun earlier. */
  traces: { harness?: string; id?: string; resumed: boolean }[];
  /** It has a request to a model's path, which a refused probe of some other path is not. */
  sawModelCall: boolean;
  startedAt?: number;
  recorder?: Recorder;
  outcome?: Outcome;
  endedAt?: number;
  /** Why the meter stopped the run, in words. */
  stop?: string;
  /** The HTTP status of the last request that was refused. */
  refusal?: number;
  /** The first line in a version that this release does not know. */
  foreignLine?: number;
}

/** By run. */
export type Facts = Map<string, Piece>;

export function scanner(file: string): Scanner<Facts> {
  const pieces: Facts = new Map();
  return {
    read(record, line) {
      if (record.schema !== SCHEMA) return;
      const id = asString(record.run) ?? digest(record);
      addRecord(
        getOrCreate(pieces, id, () => newPiece(file)),
        record,
        line,
      );
    },
    finish: () => pieces,
  };
}

export function newPiece(file: string): Piece {
  return { file, steps: [], traces: [], sawModelCall: false };
}

export function addRecord(piece: Piece, record: JsonObject, line: number): Step {
  const step = readStep(record, { file: piece.file, line });
  if (piece.steps.push(step) === 1 || step.seq === 0) piece.startedAt = asTime(record.time);
  if (!VERSIONS.some((it) => it === record.version)) piece.foreignLine ??= line;
  piece.sawModelCall ||= record.model_api === true || record.notice === 'cache_replay';
  if (step.kind === 'start') piece.recorder ??= RECORDERS.find((it) => it === record.recorder);
  else if (step.kind === 'end') {
    piece.outcome = OUTCOMES.find((it) => it === record.outcome);
    piece.endedAt ??= asTime(record.time);
  } else if (step.kind === 'trace') {
    const [harness, id] = [asString(record.harness), asString(record.id)];
    piece.traces.push({ harness, id, resumed: record.resumed === true });
  } else if (step.kind === 'stop') piece.stop = stopNote(record);
  else if (step.kind === 'attempt_end' && !step.entries && !step.gaps && !record.sent_again)
    piece.refusal = Number(record.status);
  return step;
}

function stopNote({ reason, max_cost_nano_usd, max_tokens, model }: JsonObject): string {
  const name = asString(model) ?? 'a model that no reply named';
  switch (reason) {
    case 'max_cost':
      return `stopped at the cap of $${(Number(max_cost_nano_usd) / 1e9).toLocaleString('en-US', { minimumFractionDigits: 2, maximumFractionDigits: 9 })}`;
    case 'max_tokens':
      return `stopped at the cap of ${Number(max_tokens).toLocaleString('en-US')} tokens`;
    case 'no_price':
      return `stopped, since --max-cost needs a price for ${name} (give one with --prices)`;
    default:
      return 'stopped, since a lost reply left no way to tell whether the cap was reached';
  }
}
