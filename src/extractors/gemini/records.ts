/** The records of a log, of what `-o json` and `-o stream-json` print, and of the telemetry file. */
import { plus, type Count, type Counts } from '../../accounting/counts.js';
import type { Purpose } from '../../accounting/evidence.js';
import type { GapName } from '../../accounting/gaps.js';
import {
  count,
  either,
  entries,
  fields,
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
import { PartReader, type Part } from '../parts.js';
import { geminiGaps } from './gaps.js';

/** A result and a stream are both `printed`: each has the sums of one process. */
export interface GeminiPart extends Part<'log' | 'telemetry' | 'printed'> {
  isResumed?: boolean;
  /** A side call failed, which may have started a fallback and so changed the session's id. */
  mayHaveNewId?: boolean;
  usesWeb?: boolean;
  prompts?: number;
}

export class GeminiReader extends PartReader<GeminiPart, Line, GapName<typeof geminiGaps>> {
  protected readonly gaps = geminiGaps;

  /** A subagent is a session of its own, whose id is its thread. */
  noteSubagent(thread: string, subagent: string | undefined): void {
    (this.part.related ??= []).push(thread);
    (this.part.subagents ??= []).push({ thread, subagent });
  }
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

/** In sums, `input` leaves out the cache, so the whole of it has another name. */
const sums = { ...tokens, prompt: count, candidates: count };
const requests = { totalRequests: number, totalErrors: number };
const streamSums = { input_tokens: count, cached: count, total_tokens: count };
const ofModel = {
  ...streamSums,
  api: { ...requests, errorsByType: entries(number) },
  tokens: sums,
  roles: entries({ ...requests, tokens: sums }),
};

const event = {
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
};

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
  session_id: word,
  stats: { ...streamSums, models: either({ kind, byName: entries(ofModel) }) },
  error: { message: kind },
  status: word,
  role: word,
  tool_id: present,
  tool_name: word,
  // Telemetry
  resource: { _rawAttributes: [[either({ word, number })]] },
  attributes: event,
});
export type Line = Read<typeof line>;
export const messages = fields([message]);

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

export function purposeOf(role: string | undefined): Purpose | undefined {
  if (role === undefined) return undefined;
  if (role === 'utility_compressor') return 'compaction';
  if (role === 'utility_summarizer') return 'title';
  return role.startsWith('utility_') ? 'other' : 'conversation';
}
