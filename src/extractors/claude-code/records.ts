/** The fields that are read from Claude Code's records, and what the common ones mean. */
import {
  count,
  either,
  entries,
  fields,
  flag,
  isObjectAt,
  kind,
  length,
  number,
  prefix,
  present,
  text,
  time,
  unread,
  whole,
  word,
  type Read,
} from '../../input/fields.js';
import { anthropicUsage, stopDetails } from '../../providers/anthropic.js';
import { isRefusal } from '../../providers/refusal.js';

/** Claude Code's own notices are known by how they open. Only an error's text is read to its end. */
const prose = { opening: prefix(48), all: text, length };

const block = {
  type: word,
  text: either(prose),
  thinking: length,
  signature: length,
  // A tool call.
  id: text,
  name: word,
  input: unread,
  // A tool's result.
  tool_use_id: text,
  content: unread,
};

const content = either({ ...prose, blocks: [block] });

const message = {
  id: text,
  model: word,
  stop_reason: word,
  stop_details: stopDetails,
  usage: anthropicUsage,
  content,
};

/** What a tool's result tells of the subagent or workflow that it ran. */
const childResult = {
  agentId: text,
  runId: text,
  agentType: word,
  /** In spite of its name, this covers only the subagent's last call. So does `usage`. */
  totalTokens: count,
  totalToolUseCount: count,
  usage: unread,
};

const modelUsage = entries({
  inputTokens: count,
  cacheReadInputTokens: count,
  cacheCreationInputTokens: count,
  cacheCreationEphemeral1hInputTokens: count,
  outputTokens: count,
  thinkingTokens: count,
  webSearchRequests: count,
  costUSD: number,
});

const summary = either({ kind, models: modelUsage });

/** A log names its fields in camel case, and a stream in snake case. */
export const line = fields({
  type: word,
  subtype: word,
  uuid: either({ text, present }),
  timestamp: time,
  cwd: word,
  session_id: word,
  message,
  error: either({ kind: word, details: { status: number }, whole }),
  modelUsage: summary,

  // A session log.
  sessionId: word,
  agentId: word,
  parentUuid: kind,
  leafUuid: present,
  isSidechain: flag,
  isMeta: flag,
  version: word,
  entrypoint: word,
  attributionAgent: word,
  requestRef: text,
  promptCacheRequested: word,
  requestSessionId: word,
  isApiErrorMessage: flag,
  apiErrorStatus: number,
  toolUseResult: childResult,
  content: prefix(48),
  compactMetadata: { preTokens: count },
  parentToolUseID: text,
  data: { type: word, agentId: word, message: unread },
  id: text,
  base: present,
  provider: word,
  credential: word,
  startTime: number,

  // A stream, or a JSON result.
  written_at: time,
  claude_code_version: word,
  served_by_anthropic: flag,
  parent_tool_use_id: either({ id: word, kind }),
  aborted: flag,
  is_api_error_message: flag,
  api_error_status: number,
  error_status: number,
  subagent_retry: { error_status: number, error: word },
  tool_use_result: childResult,
  compact_result: word,
  compact_metadata: { pre_tokens: count },
  task_id: word,
  task_type: word,
  tool_use_id: text,
  subagent_type: word,
  status: word,
  patch: { end_time: number },
  is_error: flag,
  result_index: number,
  total_cost_usd: present,
  usage: anthropicUsage,
  model_usage_since_last_result: summary,
});

/** An assistant line of a subagent, as some versions nest it in the parent's `progress` records. */
export const nestedLine = fields({ type: word, timestamp: time, message });
export const resultContent = content;
export const subagentUsage = fields(anthropicUsage);
export const spawnArguments = fields({ subagent_type: word });

export type Line = Read<typeof line>;
export type Message = Line['message'];
export type Block = Read<typeof block>;
export type StatedSummary = Read<typeof summary>;

const STREAM_TYPES = new Set<unknown>([
  'system',
  'assistant',
  'user',
  'result',
  'stream_event',
  'tool_progress',
]);
const LOG_BOOKKEEPING = new Set<unknown>([
  'api-request',
  'api-request-blob',
  'api-request-route',
  'api-request-shape',
  'queue-operation',
  'cost-state',
  'ai-title',
  'last-prompt',
  'permission-mode',
  'mode',
  'atis-latch',
  'tools-used',
  'custom-title',
  'agent-name',
]);

export function isClaudeRecord(record: Line): boolean {
  const { type } = record;
  // Interactive logs have `session_id` too, so `sessionId` is tested first.
  if (record.sessionId !== undefined) {
    // Hermes exports its sessions in this shape, with no usage.
    if (record.version === 'hermes-agent') return false;
    return record.parentUuid !== 'absent' || LOG_BOOKKEEPING.has(type) || isReplyLine(record);
  }
  if (record.session_id !== undefined && STREAM_TYPES.has(type)) {
    return (
      record.uuid.present ||
      isObjectAt(record.message) ||
      record.claude_code_version !== undefined ||
      record.total_cost_usd ||
      record.modelUsage.kind === 'object'
    );
  }
  if (type === 'summary') return record.leafUuid;
  return type === 'file-history-snapshot' || isReplyLine(record);
}

export function isReplyLine(record: Line): boolean {
  return record.type === 'assistant' && isObjectAt(record.message.usage);
}

/** The model of an assistant line that Claude Code wrote itself, such as an error. It is no call. */
export const SYNTHETIC = '<synthetic>';

/** How the lines open that Claude Code writes when work is lost. */
export const NOTICES = {
  interrupted: '[Request interrupted',
  toolDeclined: '[Request interrupted by user for tool use]',
  cutOff: 'Your response above was cut off',
  modelCommand: '<command-name>/model</command-name>',
  compactionFailed: '<local-command-stderr>Error during compaction',
  apiError: 'API Error',
};

/** Content is a string, or a list of blocks of which the first may be a text. */
export function firstText(from: Read<typeof content>, part: 'opening' | 'all'): string {
  return from[part] ?? from.blocks[0]?.text[part] ?? '';
}

const REFUSAL_KINDS = new Set<unknown>([
  'invalid_request',
  'rate_limit',
  'authentication_failed',
  'billing_error',
]);

/**
 * Whether a request was turned away, and so was not billed. Older versions state no status. Then
 * the one in the error's text tells, and failing that the kind of error.
 */
export function wasRefused(
  status: number | undefined,
  errorKind?: string,
  errorText = '',
): boolean {
  const stated = status ?? /^API Error: (\d{3})\b/.exec(errorText)?.[1];
  return stated === undefined ? REFUSAL_KINDS.has(errorKind) : isRefusal(Number(stated), errorText);
}
