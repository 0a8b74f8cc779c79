/** Reads a call span in any of the conventions: OpenInference, GenAI, the AI SDK's and Relay's. */
import { readCount, type Counts } from '../../accounting/counts.js';
import { PURPOSES } from '../../accounting/evidence.js';
import { mergeSignals, type PriceSignals } from '../../accounting/price-signals.js';
import { getOrCreate } from '../../collections.js';
import { asArray, asNumber, asObject, asString, isObject, parseJson } from '../../json.js';
import { isGemini } from '../../providers/openai.js';
import {
  CONTRADICTORY,
  NO_USAGE,
  tierOf,
  type Reply,
  type UsagePart,
} from '../../providers/reply.js';
import { readResponse } from '../../providers/response.js';
import { checkedPart, copiedSignals } from '../../providers/stated.js';
import type { Attributes } from './records.js';

export interface SpanCall {
  reply: Reply;
  /** Whether the counts come from the provider's own response. */
  isRaw: boolean;
  /** A cost whose source the span does not state, by currency. */
  estimate?: Record<string, number>;
  /**
   * For counts from attributes. With `absent`, they are final unless the span's writer is seen to
   * state finish reasons elsewhere. With `required`, they may be those of a reply that broke off.
   */
  finishReason?: 'stated' | 'absent' | 'required';
  isThinkingUnclear?: boolean;
}

const NAMES = {
  model: [
    'gen_ai.response.model',
    'llm.model_name',
    'gen_ai.request.model',
    'nemo_relay.model_name',
  ],
  provider: ['gen_ai.provider.name', 'gen_ai.system', 'llm.provider'],
  input: ['llm.token_count.prompt', 'gen_ai.usage.input_tokens', 'gen_ai.usage.prompt_tokens'],
  cacheRead: [
    'llm.token_count.prompt_details.cache_read',
    'gen_ai.usage.cache_read.input_tokens',
    'gen_ai.usage.cache_read_input_tokens',
    'gen_ai.usage.cache_read_tokens',
    'gen_ai.usage.details.cache_read_tokens',
    'ai.usage.inputTokenDetails.cacheReadTokens',
    'ai.usage.cachedInputTokens',
  ],
  cacheWrite: [
    'llm.token_count.prompt_details.cache_write',
    'gen_ai.usage.cache_write.input_tokens',
    'gen_ai.usage.cache_creation.input_tokens',
    'gen_ai.usage.cache_creation_input_tokens',
    'gen_ai.usage.cache_write_tokens',
    'gen_ai.usage.details.cache_write_tokens',
    'ai.usage.inputTokenDetails.cacheWriteTokens',
  ],
  output: [
    'llm.token_count.completion',
    'gen_ai.usage.output_tokens',
    'gen_ai.usage.completion_tokens',
  ],
  reasoning: [
    'llm.token_count.completion_details.reasoning',
    'gen_ai.usage.reasoning.output_tokens',
    'ai.usage.reasoningTokens',
  ],
  total: ['llm.token_count.total', 'ai.usage.totalTokens'],
  finishReason: [
    'llm.finish_reason',
    'gen_ai.response.finish_reasons',
    'gen_ai.completion.0.finish_reason',
  ],
};

/** Price signals have no agreed names, so each is known by a pattern. The first that fits decides. */
const SIGNAL_PATTERNS = {
  requestedTier: /\.request\.service_tier$/,
  tier: /service_tier$/,
  speed: /(?:^|(?:request|response|usage)\.)speed$/,
  region: /inference_geo$/,
  hourWrites: /1h(?:_\w*|\.input_)?tokens$|cache_(?:write|creation)[._]1h$/,
  shortWrites: /5m(?:_\w*|\.input_)?tokens$|cache_(?:write|creation)[._]5m$/,
  searches: /web_search_requests$/,
  audio: /^llm\.token_count\.prompt_details\.audio$/,
};
const SIGNALS = Object.keys(SIGNAL_PATTERNS);
const PATTERNS = Object.entries({
  rawMember: /^nemo_relay\.end\.(?:data|output)\./,
  audited: /^fabric_usage\.kind$/,
  relay: /^nemo_(?:relay|flow)\./,
  tool: /^(?:llm\.output_messages|gen_ai\.completion)\.\d+\.(?:message\.)?tool_calls\.\d+\.(?:tool_call\.function\.)?name$/,
  ...SIGNAL_PATTERNS,
});
/** Spans repeat the same keys, so each is matched only once. */
const patternOfKey = new Map<string, string>();

/** For each pattern, the keys of a span that match it. */
type Matches = (pattern: string) => readonly string[];

function matchesIn(attributes: Attributes): Matches {
  const found = new Map<string, string[]>();
  for (const key of attributes.keys()) {
    const match = (): string => PATTERNS.find(([, pattern]) => pattern.test(key))?.[0] ?? '';
    const name = getOrCreate(patternOfKey, key, match);
    if (name) getOrCreate(found, name, Array<string>).push(key);
  }
  return (pattern) => found.get(pattern) ?? [];
}

export function statesTokens(attributes: Attributes): boolean {
  return (attributes.first(NAMES.input) ?? attributes.first(NAMES.output)) !== undefined;
}

export function readCall(
  attributes: Attributes,
  isEmbedding: boolean,
  hasFailed: boolean,
): SpanCall {
  const matches = matchesIn(attributes);
  if (matches('audited').length > 0) return readAudited(attributes, matches);
  const raw = relaysResponse(attributes, matches('rawMember'));
  const estimate = raw.parts[0]?.reportedCost ? undefined : costOf(attributes);
  const id = raw.id ?? asString(attributes.get('gen_ai.response.id'));
  const model = raw.model ?? asString(attributes.first(NAMES.model));
  if (raw.status !== 'absent') return { reply: { ...raw, id, model }, isRaw: true, estimate };
  // Without a reply, the model is only the alias that was asked for.
  if (!statesTokens(attributes)) return { reply: { ...NO_USAGE, id }, isRaw: false, estimate };

  const total = readCount(attributes.first(NAMES.total));
  const part = checkedPart(countsOf(attributes, isEmbedding), total, model);
  if (!part) return { reply: { ...CONTRADICTORY, id, model }, isRaw: false, estimate };
  // OpenInference often keeps a copy of the response, which has what its attributes have no name for.
  const copy = responseIn(attributes.get('output.value'));
  if (copy.parts[0]) mergeSignals(part, copy.parts[0]);
  if (SIGNALS.some((name) => matches(name).length > 0)) {
    mergeSignals(part, signalsOf(attributes, matches, part.counts));
  }
  const provider = asString(attributes.first(NAMES.provider));
  // Writers say `openai` for any server that speaks its protocol, and Relay even for others.
  part.provider = provider?.startsWith('openai') ? undefined : provider;

  const isStated = asString(attributes.first(NAMES.finishReason)) !== undefined;
  const hasEnded = isEmbedding || copy.status === 'final';
  // Anthropic sends a placeholder count first, and Relay records whatever had come.
  const mayBeCut =
    hasFailed || matches('relay').length > 0 || /claude|anthropic/i.test(`${model} ${provider}`);
  const ifAbsent = mayBeCut ? 'required' : 'absent';
  const mayLackThinking = total === null && part.convention?.outputIncludesReasoning;
  const tools = copy.tools ?? toolsOf(attributes, matches('tool'));
  return {
    reply: { id: id ?? copy.id, model, status: 'final', parts: [part], tools },
    isRaw: false,
    estimate,
    finishReason: isStated ? 'stated' : hasEnded ? undefined : ifAbsent,
    isThinkingUnclear: Boolean(mayLackThinking && part.counts.reasoning_tokens) && isGemini(model),
  };
}

/** A span that `calls --format otlp` wrote. Its counts are already in the contract's terms. */
function readAudited(attributes: Attributes, matches: Matches): SpanCall {
  const outputInRemainder = attributes.get('fabric_usage.output_in_remainder') === true;
  const counts = countsOf(attributes, outputInRemainder);
  const part: UsagePart = {
    kind: attributes.get('fabric_usage.kind') === 'remainder' ? 'remainder' : 'call',
    counts,
    outputInRemainder,
    provider: asString(attributes.first(NAMES.provider)),
    purpose: PURPOSES.find((it) => it === attributes.get('fabric_usage.purpose')),
    ...signalsOf(attributes, matches, counts),
  };
  const id = asString(attributes.get('gen_ai.response.id'));
  const model = asString(attributes.first(NAMES.model));
  return { reply: { id, model, status: 'final', parts: [part] }, isRaw: true };
}

function countsOf(attributes: Attributes, hasNoOutput: boolean): Counts {
  return {
    input_tokens: readCount(attributes.first(NAMES.input)),
    cached_input_tokens: readCount(attributes.first(NAMES.cacheRead)),
    cache_write_input_tokens: readCount(attributes.first(NAMES.cacheWrite)),
    output_tokens: readCount(attributes.first(NAMES.output)) ?? (hasNoOutput ? 0 : null),
    reasoning_tokens: readCount(attributes.first(NAMES.reasoning)),
  };
}

function signalsOf(attributes: Attributes, matches: Matches, counts: Counts): PriceSignals {
  const value = (pattern: string): unknown => attributes.first(matches(pattern));
  const usage = {
    service_tier: value('tier') ?? tierOf(value('requestedTier')),
    speed: value('speed'),
    inference_geo: value('region'),
    cache_creation: {
      ephemeral_1h_input_tokens: value('hourWrites'),
      ephemeral_5m_input_tokens: value('shortWrites'),
    },
    server_tool_use: { web_search_requests: value('searches') },
  };
  return {
    ...copiedSignals(usage, counts),
    audioInputTokens: readCount(value('audio')) || undefined,
  };
}

/** Older conventions number each tool call. GenAI and the AI SDK put them in JSON text. */
function toolsOf(attributes: Attributes, numbered: readonly string[]): string[] | undefined {
  const listAt = (key: string, sign: string): readonly unknown[] => {
    const json = asString(attributes.get(key));
    return asArray(json?.includes(sign) && parseJson(json));
  };
  const parts = listAt('gen_ai.output.messages', 'tool_call').flatMap((it) =>
    asArray(asObject(it).parts),
  );
  const names = [
    numbered.map((key) => attributes.get(key)),
    parts.map(asObject).flatMap((part) => (part.type === 'tool_call' ? part.name : [])),
    listAt('ai.response.toolCalls', 'toolName').map((call) => asObject(call).toolName),
  ];
  return names.find((list) => list.length > 0)?.flatMap((name) => asString(name) ?? []);
}

function costOf(attributes: Attributes): SpanCall['estimate'] {
  const relays = asNumber(attributes.get('nemo_relay.llm.cost.total'));
  const currency = asString(attributes.get('nemo_relay.llm.cost.currency')) ?? 'USD';
  if (relays !== undefined) return { [currency]: relays };
  const USD = asNumber(attributes.get('llm.cost.total'));
  return USD === undefined ? undefined : { USD };
}

/** Relay keeps the provider's response: one attribute for each member, or one for all up to 0.5. */
function relaysResponse(attributes: Attributes, memberKeys: readonly string[]): Reply {
  const whole = fromText(
    attributes.first(['nemo_relay.end.output_json', 'nemo_flow.end.output_json']),
  );
  if (isObject(whole)) return readResponse(whole);
  const members = new Map<string, unknown>();
  for (const key of memberKeys) {
    const member = key.replace(/^nemo_relay\.end\.\w+\./, '');
    if (!members.has(member)) members.set(member, fromText(attributes.get(key)));
  }
  return members.size > 0 ? readResponse(Object.fromEntries(members)) : NO_USAGE;
}

function responseIn(json: unknown): Reply {
  const reply =
    typeof json === 'string' && json.includes('"usage') ? readResponse(fromText(json)) : NO_USAGE;
  return reply.status === 'absent' ? NO_USAGE : reply;
}

function fromText(value: unknown): unknown {
  return typeof value === 'string' && /^(?:[[{]|null$)/.test(value) ? parseJson(value) : value;
}
