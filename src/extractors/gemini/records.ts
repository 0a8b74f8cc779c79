/** The records of a log, of what `-o json` and `-o stream-json` print, and of the telemetry file. */
import { plus, type Count, type Counts } from '../../accounting/counts.js';
import type { Purpose } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import {
  count,
  either,
  entries,
  fields,
  isObjectAt,
  kind,
  number,
  prefix,
  present,
  text,
  time,
  unread,
  word,
  type Read,
} from '../../input/fields.js';
import { newPart, type Part } from '../forms.js';

export interface GeminiPart extends Part<'log' | 'printed' | 'telemetry'> {
  /** The ids of its subagents, and the session's further ids. */
  related: string[];
  /** The losses that a fuller form makes good. */
  unlogged: Gap[];
  /** Whether it is of a kind, and in a state, that can take part in a proof of the total. */
  canProve: boolean;
  isSubagent?: boolean;
  isResumed?: boolean;
  usesWeb?: boolean;
  prompts: number;
}

export function newGeminiPart(
  ...given: Parameters<typeof newPart<GeminiPart['form']>>
): GeminiPart {
  return Object.assign(newPart(...given), {
    related: [],
    unlogged: [],
    canProve: false,
    prompts: 0,
  });
}

export const WEB_TOOLS: readonly unknown[] = ['google_web_search', 'web_fetch'];

const tokens = {
  input: count,
  output: count,
  cached: count,
  thoughts: count,
  tool: count,
  total: count,
};
const content = either({ kind, text: prefix(48), parts: [{ text: prefix(48) }], all: unread });
const message = {
  id: text,
  type: word,
  timestamp: time,
  content,
  model: word,
  tokens,
  toolCalls: [
    { name: word, status: word, timestamp: time, agentId: text, args: { agent_name: word } },
  ],
};
export type Message = Read<typeof message>;

/** In sums, `input` leaves out the cache, so it is not read. */
const sums = {
  prompt: count,
  candidates: count,
  cached: count,
  thoughts: count,
  tool: count,
  total: count,
};
const requests = { totalRequests: number, totalErrors: number };
const streamSums = { input_tokens: count, cached: count, total_tokens: count };
export const stats = fields({
  ...streamSums,
  models: entries({
    ...streamSums,
    api: { ...requests, errorsByType: entries(number) },
    tokens: sums,
    roles: entries({ ...requests, tokens: sums }),
  }),
});

export const event = fields({
  'event.name': word,
  'event.timestamp': time,
  'session.id': word,
  'gen_ai.response.id': text,
  'gen_ai.usage.input_tokens': count,
  model: word,
  role: word,
  prompt_id: text,
  agent_id: text,
  agent_name: word,
  status_code: number,
  input_token_count: count,
  output_token_count: count,
  cached_content_token_count: count,
  thoughts_token_count: count,
  tool_token_count: count,
  total_token_count: count,
});

export const line = fields({
  // A log. Before it became JSONL, the header held all the `messages`.
  ...message,
  sessionId: text,
  projectHash: present,
  startTime: time,
  kind: word,
  messages: unread,
  $set: { sessionId: present, messages: [{ content }] },
  $patch: present,
  $rewindTo: present,
  // Printed output
  session_id: text,
  stats: either({ all: unread, has: { models: kind, cached: kind } }),
  error: { message: kind },
  status: word,
  role: word,
  tool_id: present,
  tool_name: word,
  // Telemetry
  resource: { _rawAttributes: [[either({ word, number })]] },
  attributes: unread,
});
export type Line = Read<typeof line>;
export const messages = fields([message]);

const MESSAGE_TYPES = new Set<unknown>(['gemini', 'user', 'info', 'warning', 'error']);

export function formOf(record: Line): GeminiPart['form'] | undefined {
  const { type } = record;
  if (type === undefined) {
    if (isObjectAt(record.$set) || record.$patch || record.$rewindTo) return 'log';
    if (isHeader(record)) return 'log';
    if (resourceOf(record, 'service.name') === 'gemini-cli') return 'telemetry';
    const hasFailed = record.session_id !== undefined && record.error.message === 'string';
    return hasFailed || record.stats.has.models === 'object' ? 'printed' : undefined;
  }
  if (record.timestamp === undefined) return undefined;
  if (MESSAGE_TYPES.has(type) && record.content.kind !== 'absent' && record.id) return 'log';
  const isStreamed =
    (type === 'message' && record.role !== undefined && record.content.kind === 'string') ||
    ((type === 'tool_use' || type === 'tool_result') && record.tool_id) ||
    (type === 'init' && record.session_id !== undefined) ||
    (type === 'result' && record.status !== undefined && record.stats.has.cached !== 'absent');
  return isStreamed ? 'printed' : undefined;
}

/** Other harnesses have a `sessionId` too. A log made by hand can lack the `projectHash`. */
export function isHeader(record: Line): boolean {
  if (record.type !== undefined || record.sessionId === undefined) return false;
  return record.projectHash || (record.startTime !== undefined && record.messages.kind === 'list');
}

export function resourceOf({ resource }: Line, key: string): string | number | undefined {
  const value = resource._rawAttributes.find(([name]) => name?.word === key)?.[1];
  return value?.word ?? value?.number;
}

export function countsOf(
  input: Count,
  tool: Count,
  cached: Count,
  output: Count,
  thoughts: Count,
): Counts {
  return {
    input_tokens: plus(input, tool ?? 0),
    cached_input_tokens: cached,
    cache_write_input_tokens: null,
    output_tokens: plus(output, thoughts ?? 0),
    reasoning_tokens: thoughts,
  };
}

export function contradicts(total: Count, counts: Counts): boolean {
  return Math.abs((total ?? NaN) - (plus(counts.input_tokens, counts.output_tokens) ?? NaN)) > 0;
}

export function purposeOf(role: string | undefined): Purpose | undefined {
  if (role === undefined) return undefined;
  if (role === 'utility_compressor') return 'compaction';
  if (role === 'utility_summarizer') return 'title';
  return role.startsWith('utility_') ? 'other' : 'conversation';
}
