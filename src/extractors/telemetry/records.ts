/** What is read of a batch, and what the records of both harnesses have in common. */
import { readCount, type Count } from '../../accounting/counts.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import type { Gap, GapName, Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import {
  either,
  fields,
  nanoTime,
  pairs,
  scalar,
  unread,
  word,
  wrapped,
} from '../../input/fields.js';
import type { Read } from '../../input/fields.js';
import type { Paths } from '../copies.js';
import { keyValues, spanEnvelopes } from '../otlp/records.js';
import { telemetryGaps } from './gaps.js';

const label = wrapped(word);
/** Codex writes its numbers as strings, and so did Claude Code in older versions. */
const value = wrapped(scalar);

// prettier-ignore
const attributes = pairs('key', 'value', {
  'event.name': label, model: label, tool_name: label,
  'user.email': label, 'user.account_uuid': label, 'user.account_id': label, 'user.id': label,
  // Claude Code.
  'session.id': label, 'event.sequence': value, agent_id: label, command_name: label,
  tool_use_id: label, request_id: label,
  // Codex.
  'conversation.id': label, sender_thread_id: label, receiver_thread_id: label, agent_name: label,
  provider_name: label, service_tier: label, 'startup.phase': label, kind: label, 'event.kind': label,
  endpoint: label, 'http.response.status_code': value, 'error.message': value,
  input_token_count: value, cached_token_count: value, cache_write_token_count: value,
  output_token_count: value, reasoning_token_count: value,
});

/** What an event, a span or a metric point says of one of Claude Code's requests. */
// prettier-ignore
const request = pairs('key', 'value', {
  'session.id': label, request_id: label, 'gen_ai.response.id': label, agent_id: label, 'agent.name': label,
  'user.email': label, 'user.account_uuid': label, 'user.account_id': label, 'user.id': label,
  query_source: label, query_source_safe: label, model: label, 'gen_ai.response.model': label,
  'anthropic.provider': label, 'anthropic.custom_base_url': value, speed: label, cache_ttl: value,
  input_tokens: value, cache_read_tokens: value, cache_creation_tokens: value, output_tokens: value,
  cache_creation_1h_tokens: value, 'gen_ai.usage.reasoning.output_tokens': value, cost_usd: value,
  success: value, status_code: value, request_status: value, error_class: label, type: label,
});

const logRecord = { timeUnixNano: nanoTime, observedTimeUnixNano: nanoTime, attributes };

/** The `otlp` format shares these, so that a line is scanned once for both. */
export const line = fields({
  ...spanEnvelopes,
  resourceLogs: [{ scopeLogs: [{ scope: { name: word }, logRecords: [logRecord] }] }],
  resourceMetrics: [
    { scopeMetrics: [{ scope: { name: word }, metrics: [{ name: word, sum: unread }] }] },
  ],
});

export const requestEvent = fields({ attributes: request });

export const requestSpan = fields({
  attributes: request,
  events: [{ name: word, attributes: pairs('key', 'value', { attempt: value }) }],
});

export const tokenSum = fields({
  aggregationTemporality: scalar,
  dataPoints: [
    {
      attributes: either({ request, all: keyValues }),
      startTimeUnixNano: nanoTime,
      timeUnixNano: nanoTime,
      asDouble: scalar,
      asInt: scalar,
    },
  ],
});

export type Line = Read<typeof line>;
export type LogRecord = Read<typeof logRecord>;
export type EventAttributes = Read<typeof attributes>;
export type RequestAttributes = Read<typeof request>;

/** An event, a span or a metric point. */
export interface Signal extends Place {
  /** Milliseconds since the epoch. */
  time: number | undefined;
  /** For an event: how far into that millisecond it came. */
  nanoseconds: number;
  sequence?: number;
}

/** What one file, or all of them, hold of a Claude Code session or a Codex thread. */
export interface Session<Kind extends Signal = Signal> {
  id: string;
  /** Who ran it. This is personal, and goes nowhere but into the label `user`. */
  user: string | undefined;
  signals: Kind[];
  /** Set once the files are joined, unless no file has the session. */
  paths?: Paths;
}

/** A run, with the sessions that it was made from. */
export interface Draft<Kind extends Signal> extends Pick<
  RunEvidence,
  'entries' | 'gaps' | 'harnessEstimates'
> {
  sessions: [Session<Kind>, ...Session<Kind>[]];
  supplement: NonNullable<RunEvidence['supplement']>;
}

/** The id of the session whose records name none. */
export const UNNAMED = '';

/** The time of an event, as it was written. */
export function nanosOf({ time, nanoseconds }: Signal): string {
  return time === undefined ? '' : `${time}${String(nanoseconds).padStart(6, '0')}`;
}

export function countIn(value: unknown): Count {
  return readCount(typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value);
}

export type Origin = Pick<Entry, 'file' | 'line' | 'time' | 'thread' | 'subagent' | 'purpose'>;

/** A gap at one moment of one thread. */
export function gapAt(
  name: GapName<typeof telemetryGaps>,
  origin: Origin,
  clues?: Gap['clues'],
): Gap {
  const { time, thread, subagent, purpose } = origin;
  const interval = instant(time);
  return telemetryGaps.at(name, origin, { thread, subagent, purpose, interval, clues });
}
