/** Reads each line of a log into what it adds to its run. Recorders use this too, as they write. */
import { CACHE_APART, INCLUSIVE, OUTCOMES } from '../../accounting/evidence.js';
import type { Convention, Entry, Outcome } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { intervalOf } from '../../accounting/intervals.js';
import { normalize } from '../../accounting/normalize.js';
import { getOrCreate } from '../../collections.js';
import { kindOf, wholeOf } from '../../input/fields.js';
import { digits } from '../../numbers.js';
import { gapsOf } from '../../providers/gaps.js';
import { isRefusal } from '../../providers/refusal.js';
import { entriesOf, toolList, type Reply, type UsagePart } from '../../providers/reply.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { attemptGaps } from './gaps.js';
import { isSuccess, NOTICES, RECORDERS, SCHEMA, USAGE_STATUSES, VERSIONS } from './records.js';
import type { Line, Recorder, Usage } from './records.js';

/** JSON of prose and code takes three to four bytes for a token. */
const REQUEST_BYTES_PER_TOKEN = 3;
/** How far back to look for a call that states its input. */
const NEARBY_CALLS = 20;
/** The records whose order shows that a log is whole. */
const STEP_KINDS = ['start', 'attempt_start', 'attempt_end', 'end'];

export interface Spent {
  entries: Entry[];
  gaps: Gap[];
}

/** What the lines of one run's log add up to. */
export class Log implements Spent {
  entries: Entry[] = [];
  gaps: Gap[] = [];
  /** The sessions of a harness's own trace that the log names, and whether each had begun earlier. */
  traces: { id: string | undefined; resumed: boolean }[] = [];
  /** What single lines say of the whole run. */
  about: {
    /** A request went to a model's path. A refused probe of some other path does not show that. */
    sawModelCall?: boolean;
    startedAt?: number;
    endedAt?: number;
    recorder?: Recorder;
    outcome?: Outcome;
    /** Why the meter stopped the run, in words. */
    stop?: string;
    /** The HTTP status of the last request that was refused. */
    refusal?: number;
    /** The first line in a version that this release does not know. */
    unknownVersion?: Place;
  } = {};

  constructor(
    readonly run: string,
    readonly file: string,
  ) {}
}

/** What one file holds of a log. */
export class Piece extends Log {
  /** Seven numbers for each line take far less memory than an object. `stepsOf` unpacks them. */
  packedSteps: number[] = [];
  /** When each attempt that is still open was sent. */
  sentAt = new Map<number | undefined, number | undefined>();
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

export function scanner(file: string): Scanner<Piece[], Line> {
  const pieces = new Map<string, Piece>();
  return {
    read(record, line) {
      if (record.schema !== SCHEMA) return;
      const run = record.run ?? digest(wholeOf(record));
      const piece = getOrCreate(pieces, run, () => new Piece(run, file));
      addLine(piece, record, line);
    },
    finish: () => [...pieces.values()],
  };
}

export function addLine(piece: Piece, record: Line, line: number): void {
  const { file, about, packedSteps, entries, gaps } = piece;
  const { record: type = '', version, attempt, time } = record;
  const seq = record.seq ?? NaN;
  if (packedSteps.length === 0 || seq === 0) about.startedAt = time;
  if (!VERSIONS.some((it) => it === version)) about.unknownVersion ??= { file, line };
  switch (type) {
    case 'start':
      about.recorder ??= RECORDERS.find((it) => it === record.recorder);
      break;
    case 'attempt_start':
      about.sawModelCall ||= record.model_api === true;
      piece.sentAt.set(attempt, time);
      break;
    case 'attempt_end':
      addAttemptEnd(piece, record, time, { file, line });
      break;
    case 'notice':
      addNotice(piece, record, { file, line });
      break;
    case 'trace':
      piece.traces.push({ id: record.id, resumed: record.resumed === true });
      break;
    case 'stop':
      about.stop = stopInWords(record);
      break;
    case 'end':
      about.outcome = OUTCOMES.find((it) => it === record.outcome);
      about.endedAt ??= time;
  }
  const kind = STEP_KINDS.indexOf(type);
  packedSteps.push(kind, seq, line, attempt ?? 0, time ?? 0, entries.length, gaps.length);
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

function addAttemptEnd(piece: Piece, record: Line, time: number | undefined, place: Place): void {
  const { status, attempt } = record;
  const interval = intervalOf(piece.sentAt.get(attempt) ?? time, time);
  piece.sentAt.delete(attempt);
  const isAnswered = isSuccess(status);
  if (!isAnswered && record.sent_again) return;
  if (isRefusal(status) && !record.content_filter) return void (piece.about.refusal = status);

  const reply = replyIn(record.reply, time);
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
  const name = ending === 'abandoned' ? 'attempt_abandoned' : 'attempt_lost';
  return attemptGaps.at(name, place, about);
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

function addNotice(piece: Piece, { notice: stated, reply, time }: Line, place: Place): void {
  const notice = NOTICES.find((name) => name === stated);
  if (kindOf(reply) !== 'absent') piece.entries.push(...entriesOf(replyIn(reply, time), place));
  if (notice === 'cache_replay') piece.about.sawModelCall = true;
  else piece.gaps.push(attemptGaps.at(notice ? `attempt_${notice}` : 'damaged', place));
}

function replyIn(reply: Line['reply'], time: number | undefined): Reply {
  const status = reply.usage_status;
  return {
    id: reply.id,
    model: reply.model,
    time,
    status: USAGE_STATUSES.find((it) => it === status) ?? 'absent',
    parts: reply.usage.map(partIn),
    tools: toolList(reply.tools),
    characters: reply.characters || undefined,
  };
}

function partIn(usage: Usage): UsagePart {
  const convention = conventionOf(usage);
  const { amount, currency } = usage.cost;
  const { kind, count: oneHour } = usage.cache_write_1h_tokens;
  // Only Anthropic's convention has cache lifetimes, and there a zero is left out of the log.
  const statesZero = kind === 'absent' && convention.inputIncludesCache === false;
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
    cacheWrite1hTokens: statesZero || oneHour === 0 ? 0 : oneHour || undefined,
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
