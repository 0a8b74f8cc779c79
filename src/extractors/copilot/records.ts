/** The events of a log or a stream, the spans of the OpenTelemetry file, and the usage file. */
import type { Counts } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import {
  count,
  entries,
  fields,
  flag,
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

/** A part whose records name no session has `''` for its `sessionId`, until it is linked. */
export interface CopilotPart extends Part<'log' | 'stream' | 'store' | 'spans' | 'usage'> {
  /** The response id of each of the model's messages. */
  replies: string[];
  /** The losses that the database makes good. */
  rewinds: Gap[];
  /** Whether streams that have all its calls would prove a log's total. */
  canProve: boolean;
  isFork: boolean;
}

export function newCopilotPart(
  ...given: Parameters<typeof newPart<CopilotPart['form']>>
): CopilotPart {
  return Object.assign(newPart(...given), {
    replies: [],
    rewinds: [],
    canProve: true,
    isFork: false,
  });
}

const tokens = {
  inputTokens: count,
  cacheReadTokens: count,
  cacheWriteTokens: count,
  outputTokens: count,
  reasoningTokens: count,
};
export const modelMetrics = entries({ requests: { count: number }, usage: tokens });

export const line = fields({
  // A log or a stream
  type: word,
  id: text,
  timestamp: time,
  parentId: kind,
  agentId: word,
  ephemeral: flag,
  data: {
    producer: present,
    apiCallId: text,
    usage: {
      ...tokens,
      model: word,
      apiCallId: text,
      apiEndpoint: word,
      isByok: flag,
      interactionType: word,
      toolCounts: entries(number),
    },
  },
  sessionId: text,
  exitCode: number,
  // The OpenTelemetry file
  instrumentationScope: { name: word },
  dataPoints: present,
  name: word,
  spanId: text,
  parentSpanId: text,
  endTime: [number],
  status: { code: number },
  attributes: unread,
  // The usage file
  sessionStartTime: time,
  modelMetrics: unread,
});
export type Line = Read<typeof line>;

/** The `data` of the rarer events. */
export const details = fields({
  sessionId: text,
  startTime: time,
  copilotVersion: word,
  context: { cwd: word },
  toolCallId: text,
  agentName: word,
  infoType: word,
  model: word,
  statusCode: number,
  message: prefix(400),
  errorMessage: prefix(400),
  modelMetrics,
  usageAccountingWatermarks: entries(number),
  compactionTokensUsed: { ...tokens, model: word },
  modelCall: { model: word, api_id: text },
  responseUsage: {
    prompt_tokens: count,
    completion_tokens: count,
    prompt_tokens_details: { cached_tokens: count, cache_creation_tokens: count },
    completion_tokens_details: { reasoning_tokens: count },
  },
});

export const spanAttributes = fields({
  'gen_ai.operation.name': word,
  'gen_ai.conversation.id': word,
  'gen_ai.agent.name': word,
  'gen_ai.request.model': word,
  'gen_ai.response.model': word,
  'gen_ai.response.id': text,
  'gen_ai.response.time_to_first_chunk': present,
  'gen_ai.usage.input_tokens': count,
  'gen_ai.usage.cache_read.input_tokens': count,
  'gen_ai.usage.cache_write.input_tokens': count,
  'gen_ai.usage.output_tokens': count,
  'gen_ai.usage.reasoning.output_tokens': count,
  'github.copilot.initiator': word,
});

const EVENT_TYPE =
  /^(?:(?:session|assistant|user|system|tool|model|subagent|hook|skill|permission)\.|abort$)/;

export function formOf(record: Line): 'event' | 'spans' | 'usage' | undefined {
  const { type } = record;
  if (type === undefined) {
    return record.modelMetrics.kind === 'object' && record.sessionStartTime ? 'usage' : undefined;
  }
  if (EVENT_TYPE.test(type)) {
    const isOwn =
      record.parentId !== 'absent' || record.data.producer || type === 'session.shutdown';
    return isOwn && isObjectAt(record.data) ? 'event' : undefined;
  }
  if (type === 'result')
    return record.sessionId && record.exitCode !== undefined ? 'event' : undefined;
  const isOwn =
    record.instrumentationScope.name === 'github.copilot' ||
    (type === 'metric' && record.dataPoints);
  return isOwn && (type === 'span' || type === 'metric') ? 'spans' : undefined;
}

/** A cache-write count that the provider never sent is written as 0. Only Anthropic's API sends zeros. */
export function countsOf(stated: Omit<Read<typeof tokens>, symbol>, endpoint?: unknown): Counts {
  const writes = stated.cacheWriteTokens;
  return {
    input_tokens: stated.inputTokens,
    cached_input_tokens: stated.cacheReadTokens,
    cache_write_input_tokens: writes === 0 && endpoint !== '/v1/messages' ? null : writes,
    output_tokens: stated.outputTokens,
    reasoning_tokens: stated.reasoningTokens,
  };
}

/** The sums of a shutdown or a usage file, one for each model. */
export function sumsOf(metrics: Read<typeof modelMetrics>, { file, line }: Place): Entry[] {
  return [...metrics].map(([model, { requests, usage }]) => ({
    kind: 'remainder',
    file,
    line,
    model,
    // A sum has 0 for reasoning that no call stated.
    counts: { ...countsOf(usage), reasoning_tokens: usage.reasoningTokens || null },
    requests: requests.count,
    purpose: 'conversation',
  }));
}
