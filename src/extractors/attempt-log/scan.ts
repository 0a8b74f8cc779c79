/** Reads each line of a log into what it adds to its run. Recorders use this too, as they write. */
import {
  CACHE_APART,
  INCLUSIVE,
  OUTCOMES,
  type Convention,
  type Entry,
  type Outcome,
} from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { intervalOf } from '../../accounting/intervals.js';
import { normalize } from '../../accounting/normalize.js';
import { getOrCreate } from '../../collections.js';
import { kindOf, wholeOf } from '../../input/fields.js';
import { digits } from '../../numbers.js';
import { gapsOf } from '../../providers/gaps.js';
import { isRefusal } from '../../providers/refusal.js';
import { entriesOf, type Reply, type UsagePart } from '../../providers/reply.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { attemptGaps } from './gaps.js';
import {
  isSuccess,
  NOTICES,
  RECORDERS,
  SCHEMA,
  USAGE_STATUSES,
  VERSIONS,
  type Line,
  type Recorder,
  type Usage,
} from './records.js';

/** JSON of prose and code takes three to four bytes for a token. */
const REQUEST_BYTES_PER_TOKEN = 3;
/** How far back to look for a call that states its input. */
const NEARBY_CALLS = 20;
/** The records whose order shows that a log is whole. */
const STEP_KINDS: readonly (string | undefined)[] = [
  'start',
  'attempt_start',
  'attempt_end',
  'end',
];

/** What one file holds of one run's log. */
export interface Piece {
  run: string;
  file: string;
  /**
   * Six numbers for each line, which take far less memory than an object. `stepsOf` unpacks them.
   */
  packedSteps: number[];
  /** When each attempt that is still open was sent. */
  sentAt: Map<number | undefined, number | undefined>;
  entries: Entry[];
  gaps: Gap[];
  /** The sessions of a harness's own trace that the log names, and whether each had begun earlier. */
  traces: { id: string | undefined; resumed: boolean }[];
  /** A request went to a model's path. A refused probe of some other path does not show that. */
  sawModelCall: boolean;
  startedAt: number | undefined;
  endedAt: number | undefined;
  recorder: Recorder | undefined;
  outcome: Outcome | undefined;
  /** Why the meter stopped the run, in words. */
  stop: string | undefined;
  /** The HTTP status of the last request that was refused. */
  refusal: number | undefined;
  /** The first line in a version that this release does not know. */
  unknownVersionLine: number | undefined;
}

/** One line of the log. */
export interface Step extends Place {
  record: string | undefined;
  seq: number;
  attempt: number;
  time: number | undefined;
  /** How many entries and gaps the piece had after this line. */
  entries: number;
  gaps: number;
}

export interface Spent {
  entries: Entry[];
  gaps: Gap[];
}

export function scanner(file: string): Scanner<Piece[], Line> {
  const pieces = new Map<string, Piece>();
  return {
    read(record, line) {
      if (record.schema !== SCHEMA) return;
      const run = record.run ?? digest(wholeOf(record));
      addLine(
        getOrCreate(pieces, run, () => newPiece(run, file)),
        record,
        line,
      );
    },
    finish: () => [...pieces.values()],
  };
}

export function newPiece(run: string, file: string): Piece {
  return {
    run,
    file,
    packedSteps: [],
    sentAt: new Map(),
    entries: [],
    gaps: [],
    traces: [],
    sawModelCall: false,
    startedAt: undefined,
    endedAt: undefined,
    recorder: undefined,
    outcome: undefined,
    stop: undefined,
    refusal: undefined,
    unknownVersionLine: undefined,
  };
}

export function addLine(piece: Piece, record: Line, line: number): void {
  const { record: type, version, attempt } = record;
  const seq = record.seq ?? NaN;
  if (piece.packedSteps.length === 0 || seq === 0) piece.startedAt = record.time;
  if (!VERSIONS.some((it) => it === version)) piece.unknownVersionLine ??= line;
  switch (type) {
    case 'start':
      piece.recorder ??= RECORDERS.find((it) => it === record.recorder);
      break;
    case 'attempt_start':
      piece.sawModelCall ||= record.model_api === true;
      piece.sentAt.set(attempt, record.time);
      break;
    case 'attempt_end':
      addAttemptEnd(piece, record, { file: piece.file, line });
      break;
    case 'notice':
      addNotice(piece, record, { file: piece.file, line });
      break;
    case 'trace':
      piece.traces.push({ id: record.id, resumed: record.resumed === true });
      break;
    case 'stop':
      piece.stop = stopInWords(record);
      break;
    case 'end':
      piece.outcome = OUTCOMES.find((it) => it === record.outcome);
      piece.endedAt ??= record.time;
  }
  const { packedSteps, entries, gaps } = piece;
  packedSteps.push(STEP_KINDS.indexOf(type), seq, line, attempt ?? 0, record.time ?? 0);
  packedSteps.push(entries.length, gaps.length);
}

export function stepsOf({ packedSteps: packed, file }: Piece): Step[] {
  const steps: Step[] = [];
  for (let at = 0; at < packed.length;) {
    const next = (): number => packed[at++] ?? 0;
    const record = STEP_KINDS[next()];
    steps.push({
      record,
      seq: next(),
      file,
      line: next(),
      attempt: next(),
      time: next() || undefined,
      entries: next(),
      gaps: next(),
    });
  }
  return steps;
}

function addAttemptEnd(piece: Piece, record: Line, place: Place): void {
  const { status, attempt, time: until } = record;
  const from = piece.sentAt.get(attempt) ?? until;
  piece.sentAt.delete(attempt);
  const interval = intervalOf(from, until);
  const isAnswered = isSuccess(status);
  if (!isAnswered && record.sent_again) return;
  if (isRefusal(status) && !record.content_filter) return void (piece.refusal = status);

  const reply = replyIn(record);
  const gap = gapOfAttempt(record, reply, place);
  if (gap) piece.gaps.push(sized({ ...gap, interval }, record, reply, piece.entries));
  for (const entry of isAnswered ? entriesOf(reply, place) : []) {
    entry.interval = interval;
    piece.entries.push(entry);
  }
}

function gapOfAttempt(record: Line, reply: Reply, place: Place): Gap | undefined {
  const { status, ending } = record;
  if (status !== undefined && !isSuccess(status)) {
    return attemptGaps.at('attempt_failed', place, { detail: `HTTP ${status}` });
  }
  const about = { model: reply.model, detail: reply.id };
  if (ending === 'unreadable') return attemptGaps.at('attempt_unreadable', place, about);
  // Once the final usage has arrived, it does not matter who closed the connection.
  if (status !== undefined && reply.status === 'final') {
    if (!record.several_usage_frames) return undefined;
    return attemptGaps.at('attempt_several_usage_frames', place, about);
  }
  if (ending === 'complete' && reply.status !== 'final') return gapsOf(reply, place)[0];
  return attemptGaps.at(
    ending === 'abandoned' ? 'attempt_abandoned' : 'attempt_lost',
    place,
    about,
  );
}

/** Adds what the log shows of the gap's size. */
function sized(gap: Gap, { request }: Line, reply: Reply, earlier: readonly Entry[]): Gap {
  const { characters, parts } = reply;
  const [stated] = parts;
  // A reply that stated its input has that in its entry already.
  if (stated && inputOf(stated) > 0) {
    const countedOutput = stated.counts.output_tokens || 0;
    return { ...gap, hides: 'output', clues: { characters, countedOutput } };
  }
  // The request's size is used only if it suggests more input than the last call had. A small
  // request can still refer to a large context that the provider has stored.
  const bySize = Math.ceil((request.bytes || 0) / REQUEST_BYTES_PER_TOKEN);
  const last = earlier.slice(-NEARBY_CALLS).findLast((entry) => inputOf(entry) > 0);
  const inputTokens = bySize > (last ? inputOf(last) : 0) ? bySize : undefined;
  return { ...gap, clues: { characters, inputTokens, model: request.model } };
}

function inputOf({ counts, convention }: UsagePart): number {
  return normalize(counts, convention).counts.input_tokens || counts.input_tokens || 0;
}

function addNotice(piece: Piece, record: Line, place: Place): void {
  const notice = NOTICES.find((name) => name === record.notice);
  if (kindOf(record.reply) !== 'absent') piece.entries.push(...entriesOf(replyIn(record), place));
  if (notice === 'cache_replay') piece.sawModelCall = true;
  else piece.gaps.push(attemptGaps.at(notice ? `attempt_${notice}` : 'damaged', place));
}

function replyIn({ reply, time }: Line): Reply {
  const { usage_status: status, tools } = reply;
  return {
    id: reply.id,
    model: reply.model,
    time,
    status: USAGE_STATUSES.find((it) => it === status) ?? 'absent',
    parts: reply.usage.map(partIn),
    tools: tools.length > 0 ? tools.filter((name) => name !== undefined) : undefined,
    characters: reply.characters || undefined,
  };
}

function partIn(usage: Usage): UsagePart {
  const convention = conventionOf(usage);
  const { amount, currency } = usage.cost;
  const oneHour = usage.cache_write_1h_tokens;
  // Only Anthropic's convention has cache lifetimes, and there a zero is left out of the log.
  const statesZero = oneHour.kind === 'absent' && convention.inputIncludesCache === false;
  return {
    kind: 'call',
    model: usage.model,
    counts: {
      input_tokens: usage.input_tokens,
      cached_input_tokens: usage.cached_input_tokens,
      cache_write_input_tokens: usage.cache_write_input_tokens,
      output_tokens: usage.output_tokens,
      reasoning_tokens: usage.reasoning_tokens,
    },
    convention,
    cacheWrite1hTokens: statesZero || oneHour.count === 0 ? 0 : oneHour.count || undefined,
    webSearches: usage.web_searches || undefined,
    fileSearches: usage.file_searches || undefined,
    audioInputTokens: usage.audio_input_tokens || undefined,
    tier: usage.tier,
    region: usage.region,
    earlyRefusal: usage.early_refusal,
    requests: usage.requests === 0 ? 0 : undefined,
    reportedCost: amount !== undefined && currency ? { amount, currency } : undefined,
  };
}

/** The usual two are shared objects, to save one for each entry. */
function conventionOf(usage: Usage): Convention {
  const inputIncludesCache = usage.input_includes_cache ?? null;
  const outputIncludesReasoning = usage.output_includes_reasoning ?? null;
  if (outputIncludesReasoning && inputIncludesCache !== null) {
    return inputIncludesCache ? INCLUSIVE : CACHE_APART;
  }
  return { inputIncludesCache, outputIncludesReasoning };
}

function stopInWords({ reason, max_cost_nano_usd = 0, max_tokens = 0, model }: Line): string {
  const cents = { minimumFractionDigits: 2, maximumFractionDigits: 9 };
  switch (reason) {
    case 'max_cost':
      return `stopped at the cap of $${(max_cost_nano_usd / 1e9).toLocaleString('en-US', cents)}`;
    case 'max_tokens':
      return `stopped at the cap of ${digits(max_tokens)} tokens`;
    case 'no_price':
      return `stopped, since --max-cost needs a price for ${model ?? 'an unnamed model'} (give one with --prices)`;
    default:
      return 'stopped, since a lost reply left no way to tell whether the cap was reached';
  }
}
