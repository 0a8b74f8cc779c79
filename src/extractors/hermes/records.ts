/** The records that Hermes writes, in all its forms. The database's rows are read with the same fields. */
import { CACHE_APART, INCLUSIVE, type Entry } from '../../accounting/evidence.js';
import type { Interval, Place } from '../../accounting/gaps.js';
import {
  count,
  either,
  entries,
  fields,
  flag,
  isObjectAt,
  kind,
  kindOf,
  number,
  present,
  text,
  whole,
  word,
  type Read,
} from '../../input/fields.js';
import { message, unpacked, type Transcript } from './transcript.js';

/**
 * A count, and whether its key exists. Which keys exist shows the record's form and Hermes's
 * version.
 */
const counter = either({ value: count, kind });
/** SQLite has no booleans, so a flag may also be 0 or 1. */
const yesOrNo = either({ flag, number, kind });

/** The columns that a session, a row of `session_model_usage` and a usage file share. */
export const counters = {
  input_tokens: counter,
  cache_read_tokens: counter,
  cache_write_tokens: counter,
  output_tokens: counter,
  reasoning_tokens: count,
  api_call_count: counter,
  api_calls: counter,
  billing_provider: word,
  provider: word,
  billing_base_url: word,
  estimated_cost_usd: number,
  cost_status: either({ word, kind }),
};

export const line = fields({
  ...counters,
  // A session
  id: either({ text, whole }),
  source: either({ word, kind }),
  model: either({ word, kind }),
  model_config: whole,
  parent_session_id: text,
  cwd: word,
  title: text,
  started_at: either({ number, kind }),
  ended_at: present,
  end_reason: word,
  messages: either({ list: [message], kind }),
  // A usage file
  session_id: either({ text, kind }),
  total_tokens: count,
  completed: yesOrNo,
  failed: yesOrNo,
  interrupted: yesOrNo,
  failure: text,
  service_tier: word,
  auxiliary: { ...counters, by_task: entries(counters) },
  // A stream
  type: either({ word, kind }),
  subtype: word,
  timestamp: either({ number, text }),
  name: word,
  input: whole,
  exit_code: either({ number, kind }),
  tokens: { input: count, cache_read: count, cache_write: count, output: count, total: count },
  // Forms without usage, and keys that tell other harnesses' records from these
  role: word,
  version: word,
  sessionId: word,
  parentUuid: kind,
  conversations: either({ list: [{ value: text }], kind }),
  metadata: { timestamp: text },
  session_start: kind,
  prompt_index: kind,
  message_id: kind,
  created_at: kind,
  index: kind,
  text: kind,
  uuid: kind,
  tools: kind,
  usage: kind,
});

export type Line = Read<typeof line>;

export function isYes(stated: Read<typeof yesOrNo>): boolean {
  return Boolean(stated.flag ?? stated.number);
}

type Form =
  | 'session'
  | 'usage-file'
  | 'stream'
  | 'trace'
  | 'snapshot'
  | 'gateway-log'
  | 'trajectory'
  | 'prompt-list';

const has = (...kinds: string[]): boolean => !kinds.includes('absent');

export function formOf(record: Line): Form | undefined {
  if (has(record.type.kind)) {
    if (record.version === 'hermes-agent') return 'trace';
    return isStreamEvent(record) ? 'stream' : undefined;
  }
  const { messages, session_id: sessionId, api_calls: calls, completed } = record;
  const isRow =
    has(record.source.kind, record.started_at.kind, record.input_tokens.kind) &&
    record.id.text !== undefined;
  if (isRow && (has(messages.kind) || has(record.api_call_count.kind))) return 'session';
  if (has(record.cost_status.kind, calls.kind, completed.kind)) return 'usage-file';
  if (has(record.session_start, sessionId.kind, messages.kind)) return 'snapshot';
  if (record.role === 'session_meta') return 'gateway-log';
  // A plain ShareGPT data set has `conversations` too, but is no record of a run.
  const isOfRun = has(completed.kind, record.model.kind) || has(record.prompt_index, calls.kind);
  if (isOfRun && record.conversations.kind === 'list') return 'trajectory';
  // A line of `hermes sessions export --only user-prompts`.
  const isListed = has(
    sessionId.kind,
    record.index,
    record.created_at,
    record.text,
    record.message_id,
  );
  return isListed && record.role === 'user' ? 'prompt-list' : undefined;
}

/** Claude Code's stream has the same types, but a `uuid` and never a number for a timestamp. */
function isStreamEvent(record: Line): boolean {
  if (record.timestamp.number === undefined || has(record.uuid)) return false;
  switch (record.type.word) {
    case 'system':
      return record.subtype === 'init' && has(record.session_id.kind) && !has(record.tools);
    case 'text':
      return record.text === 'string';
    case 'tool_use':
    case 'tool_result':
      return record.name !== undefined;
    case 'result':
      return isObjectAt(record.tokens) && has(record.exit_code.kind);
    default:
      return false;
  }
}

export function mayStateUsage({ input_tokens, output_tokens, tokens, usage }: Line): boolean {
  return [input_tokens.kind, output_tokens.kind, kindOf(tokens), usage].some((it) => has(it));
}

/** One of Hermes's running sums. It has a `model` only if it can be no other's. */
export interface Sum extends Entry {
  baseUrl?: string;
  estimatedUsd?: number;
  /** Hermes's name for what a side call did, such as `compression`. The main loop has none. */
  task?: string;
}

export function readSum(row: Read<typeof counters>, { file, line: at }: Place): Sum {
  const calls = row.api_call_count.value ?? row.api_calls.value ?? NaN;
  // A zero stands for an unknown price, unless a subscription covered the calls.
  const usd = row.estimated_cost_usd ?? -1;
  return {
    kind: 'remainder',
    file,
    line: at,
    convention: CACHE_APART,
    counts: {
      input_tokens: row.input_tokens.value,
      cached_input_tokens: row.cache_read_tokens.value,
      cache_write_input_tokens: row.cache_write_tokens.value,
      output_tokens: row.output_tokens.value,
      reasoning_tokens: row.reasoning_tokens,
    },
    requests: Number.isNaN(calls) ? undefined : calls,
    provider: row.billing_provider ?? row.provider,
    baseUrl: row.billing_base_url,
    estimatedUsd: usd > 0 || (usd === 0 && row.cost_status.word === 'included') ? usd : undefined,
  };
}

/** One copy of a row of `sessions`, from the database or from an export. */
export interface Session extends Place {
  id: string;
  /** The id that Hermes gave it, if other sessions have that one too. */
  sharedId?: string;
  parentId?: string;
  /** The session whose `delegate_task` call started this one. */
  delegatedBy?: string;
  source?: string;
  /** One name for a sum that may span models. */
  statedModel?: string;
  cwd?: string;
  startedAt?: number;
  ended: boolean;
  endReason?: string;
  hasTitle: boolean;
  sum: Sum;
  transcript: Transcript;
  /** What only the database has. */
  stored?: {
    /** The parts of the session's sum, by model and route. */
    split: Sum[];
    /** Side calls, which the session's sum leaves out. */
    side: Sum[];
    hasRunningSubagent: boolean;
  };
}

const modelConfig = fields({ _delegate_from: text });

export function readSession(row: Line, transcript: Transcript, place: Place): Session {
  const startedAt = timeOf(row.started_at.number, 1000);
  const config = modelConfig.from(unpacked(row.model_config));
  const newerColumns = [row.cache_read_tokens, row.cache_write_tokens, row.api_call_count];
  return {
    file: place.file,
    line: place.line,
    id: row.id.text ?? JSON.stringify(row.id.whole ?? null),
    parentId: row.parent_session_id,
    delegatedBy: config['_delegate_from'],
    source: row.source.word,
    statedModel: row.model.word,
    cwd: row.cwd,
    startedAt,
    ended: row.ended_at,
    endReason: row.end_reason,
    hasTitle: row.title !== undefined,
    sum: Object.assign(readSum(row, place), {
      // Up to 0.3 there were no cache counters, and the input did include the cache.
      convention: newerColumns.some((column) => has(column.kind)) ? CACHE_APART : INCLUSIVE,
      interval: intervalUpTo(startedAt, timeOf(transcript.lastTime || undefined)),
    }),
    transcript,
  };
}

export function isSubagent({ source, delegatedBy }: Session): boolean {
  return source === 'subagent' || delegatedBy !== undefined;
}

/** Milliseconds since the epoch, from a number of units of that many milliseconds each. */
export function timeOf(units: number | undefined, milliseconds = 1): number | undefined {
  const time = new Date((units ?? NaN) * milliseconds).getTime();
  return Number.isNaN(time) ? undefined : time;
}

/** A start that lies after the end is moved back to it. */
export function intervalUpTo(
  from: number | undefined,
  until: number | undefined,
): Interval | undefined {
  return from === undefined || until === undefined
    ? undefined
    : { from: Math.min(from, until), until };
}
