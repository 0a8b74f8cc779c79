/** The parts of pi's records that are read, and its token convention. */
import { plus, type Counts } from '../../accounting/counts.js';
import {
  count,
  either,
  fields,
  flag,
  kind,
  length,
  number,
  prefix,
  present,
  text,
  time,
  unread,
  word,
  type Read,
} from '../../input/fields.js';
import { isBilledRejection } from '../../providers/refusal.js';
import type { Part } from '../parts.js';

/** A session file, or the output of one invocation. A header alone is the same in both. */
export interface PiPart extends Part<'log' | 'stream'> {
  isOpenClaw?: boolean;
}

const usage = {
  input: count,
  output: count,
  cacheRead: count,
  cacheWrite: count,
  cacheWrite1h: count,
  reasoning: count,
  totalTokens: count,
  cost: { total: number, totalFromProvider: flag },
};

const message = {
  role: word,
  timestamp: number,
  api: word,
  provider: word,
  model: word,
  responseModel: word,
  responseId: text,
  stopReason: word,
  errorMessage: prefix(400),
  content: [{ type: word, name: word, text: length, thinking: length }],
  usage,
  toolCallId: text,
  toolName: word,
  isError: flag,
  // pi's subagent extension keeps no file for a child, and nests its messages here.
  details: { results: unread },
};

export const subagents = fields([{ agent: word, messages: [message] }]);

const entry = {
  type: word,
  id: text,
  timestamp: time,
  provider: word,
  model: word,
  usage,
  firstKeptEntryId: text,
  tokensBefore: number,
  fromHook: flag,
};

export const line = fields({
  ...entry,
  parentId: either({ kind, text }),
  cwd: word,
  parentSession: present,
  modelId: word,
  message,
  // Only a stream has the rest.
  entry,
  result: entry,
  errorMessage: prefix(400),
  toolCallId: present,
  assistantMessageEvent: present,
});

export type Line = Read<typeof line>;
export type Message = Read<typeof message>;
export type SideEntry = Read<typeof entry>;
export type Usage = Read<typeof usage>;

export function isPiRecord(record: Line): boolean {
  const { type = '' } = record;
  if (type === 'message_update') return record.assistantMessageEvent;
  if (type.startsWith('tool_execution_')) return record.toolCallId;
  if (type === 'session') return Boolean(record.id && record.timestamp && record.cwd);
  if (type.startsWith('message') || type === 'turn_end') {
    return record.message.timestamp !== undefined && record.message.role !== undefined;
  }
  return ENTRY_TYPES.has(type) && record.parentId.kind !== 'absent';
}

const ENTRY_TYPES = new Set([
  'model_change',
  'thinking_level_change',
  'compaction',
  'branch_summary',
  'usage',
  'custom',
  'custom_message',
  'context_edit',
]);

/**
 * `input` leaves out the cache, except on Google before pi 0.63, which `totalTokens` gives away.
 * pi writes 0 for a count that the provider omits, so only Anthropic's zero cache write is a fact.
 */
export function countsOf(stated: Usage, api: string | undefined): Counts {
  const { input, output, cacheRead, cacheWrite, totalTokens } = stated;
  const holdsCache =
    totalTokens === null ? api?.startsWith('google') : totalTokens === plus(input, output);
  const zeroWrite = api === 'anthropic-messages' ? 0 : null;
  return {
    input_tokens: holdsCache ? input : plus(input, plus(cacheRead, cacheWrite)),
    cached_input_tokens: cacheRead,
    cache_write_input_tokens: cacheWrite === 0 ? zeroWrite : cacheWrite,
    output_tokens: output,
    reasoning_tokens: stated.reasoning === 0 ? null : stated.reasoning,
  };
}

/** Each API words it differently: `429 {…}`, `429: {…}` or `OpenAI API error (429): {…}`. */
export function statusIn(error: string | undefined): number | undefined {
  return Number(/^[^\d{]{0,40}\b([45]\d\d)\b/.exec(error ?? '')?.[1]) || undefined;
}

export function wasBilledAnyway(error: string | undefined): boolean {
  return isBilledRejection(statusIn(error), error);
}
