/** The events of a log or a stream, the spans of the OpenTelemetry file, and the usage file. */
import type { Counts } from '../../accounting/counts.js';
import type { GapName, Place } from '../../accounting/gaps.js';
import {
  count,
  either,
  entries,
  fields,
  flag,
  kind,
  number,
  prefix,
  present,
  text,
  time,
  word,
  type Read,
} from '../../input/fields.js';
import { PartReader, type Part, type PartEntry } from '../parts.js';
import { copilotGaps } from './gaps.js';

/** A part whose records name no session has `''` for its `sessionId`, until it is linked. */
export interface CopilotPart extends Part<'log' | 'stream' | 'store' | 'spans' | 'usage'> {
  isFork?: boolean;
}

export class CopilotReader extends PartReader<CopilotPart, Line, GapName<typeof copilotGaps>> {
  protected readonly gaps = copilotGaps;
}

const tokens = {
  inputTokens: count,
  cacheReadTokens: count,
  cacheWriteTokens: count,
  outputTokens: count,
  reasoningTokens: count,
};
const modelMetrics = entries({ requests: { count: number }, usage: tokens });

/** What the events of a log or a stream hold. */
const data = {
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
};

const spanAttributes = {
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
};

export const line = fields({
  // A log or a stream
  type: word,
  id: text,
  timestamp: time,
  parentId: kind,
  agentId: word,
  ephemeral: flag,
  data,
  sessionId: text,
  exitCode: number,
  // The OpenTelemetry file
  instrumentationScope: { name: word },
  dataPoints: present,
  spanId: text,
  parentSpanId: text,
  endTime: [number],
  status: { code: number },
  attributes: spanAttributes,
  // The usage file
  sessionStartTime: time,
  modelMetrics: either({ kind, byModel: modelMetrics }),
});
export type Line = Read<typeof line>;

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
export function sumsOf(metrics: Read<typeof modelMetrics>, { file, line }: Place): PartEntry[] {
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
