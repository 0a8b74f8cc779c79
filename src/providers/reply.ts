import { NO_COUNTS, plus, type Count } from '../accounting/counts.js';
import type { Convention, Entry } from '../accounting/evidence.js';
import type { Place, Scope } from '../accounting/gaps.js';
import { normalize } from '../accounting/normalize.js';
import type { PriceSignals } from '../accounting/price-signals.js';
import { repeatCounter } from '../collections.js';

/** Billed work in its provider's own convention: an entry, less where, when and by whom. */
export type UsagePart = PriceSignals &
  Pick<Entry, 'kind' | 'counts' | 'convention' | 'outputInRemainder' | 'requests'> &
  Pick<Entry, 'model' | 'provider' | 'purpose'>;

/** Whose call it was and what for, as far as the format around a reply shows that. */
export type Caller = Pick<Scope, 'thread' | 'subagent' | 'purpose'>;

/**
 * How far a reply's usage can be trusted.
 * - `final`: the provider's last word.
 * - `output_open`: the reply broke off, after its input had been settled.
 * - `open`: the reply broke off, and any count may still have grown.
 * - `absent`: it states no usage in a known shape.
 * - `contradictory`: its counts do not add up to its own total.
 */
type UsageStatus = 'final' | 'output_open' | 'open' | 'absent' | 'contradictory';

/** One response of a provider. Plain data, with no prompt or tool text. */
export interface Reply {
  id?: string;
  model?: string;
  /** Milliseconds since the epoch. */
  time?: number;
  status: UsageStatus;
  /** Disjoint. Empty if the usage is absent or contradictory. */
  parts: UsagePart[];
  /** The names of the tools that it asks for. */
  tools?: readonly string[];
  /** For a stream: the length of what it wrote, which sizes the output if the counts never came. */
  characters?: number;
}

export type ReplyUsage = Pick<Reply, 'status' | 'parts'>;

export const REASONING_APART: Convention = {
  inputIncludesCache: true,
  outputIncludesReasoning: false,
};

export const NO_USAGE: ReplyUsage = { status: 'absent', parts: [] };
export const CONTRADICTORY: ReplyUsage = { status: 'contradictory', parts: [] };

/** Makes the compiler ask for the optional members too. */
export type EveryMember<Shape> = Shape & Record<keyof Shape, unknown>;

/** A reply without usable counts is still a call, so that it can never pass for a free one. */
export function entriesOf(reply: Reply, { file, line }: Place, caller?: Caller): Entry[] {
  const { id: responseId, model, time } = reply;
  const parts: UsagePart[] =
    reply.parts.length > 0 ? reply.parts : [{ kind: 'call', counts: NO_COUNTS }];
  // Written out, because this runs for every call and spreading is far slower.
  return parts.map((part, index): EveryMember<Entry> => ({
    kind: part.kind,
    counts: part.counts,
    convention: part.convention,
    model: part.model ?? model,
    likelyModel: undefined,
    provider: part.provider,
    responseId,
    time,
    interval: undefined,
    thread: caller?.thread,
    subagent: caller?.subagent,
    purpose: part.purpose ?? caller?.purpose,
    tools: index === 0 ? reply.tools : undefined,
    isTraced: undefined,
    outputInRemainder: part.outputInRemainder,
    requests: part.requests,
    cacheWrite1hTokens: part.cacheWrite1hTokens,
    tier: part.tier,
    region: part.region,
    webSearches: part.webSearches,
    fileSearches: part.fileSearches,
    audioInputTokens: part.audioInputTokens,
    earlyRefusal: part.earlyRefusal,
    reportedCost: part.reportedCost,
    file,
    line,
  }));
}

/** Input plus output in the contract's terms, to check against a total that a trace states. */
export function tokensOf({ counts, convention }: Pick<UsagePart, 'counts' | 'convention'>): Count {
  const { input_tokens, output_tokens } = normalize(counts, convention).counts;
  return plus(input_tokens, output_tokens);
}

/** Some servers reuse one id, so two replies are the same only if their counts are too. */
export function replyKey({ id, parts }: Reply): string | undefined {
  const counts = parts[0]?.counts;
  return id && `${id} ${counts?.input_tokens} ${counts?.output_tokens}`;
}

/**
 * Returns a filter that passes each reply only the first time. A cache in front of a provider
 * repeats a reply with its id.
 */
export function repeatFilter(): (reply: Reply) => boolean {
  const timesSeen = repeatCounter();
  return (reply) => {
    const key = replyKey(reply);
    return key === undefined || timesSeen(key) === 1;
  };
}

/** For `Reply.tools`: the names that are stated, or undefined if there are none. */
export function toolList(names: readonly (string | undefined)[]): string[] | undefined {
  const tools = names.filter((name) => name !== undefined);
  return tools.length > 0 ? tools : undefined;
}

const STANDARD_TIERS = ['standard', 'default', 'auto', 'on_demand', 'unspecified', ''];

/** Undefined for the standard tier, under any of its names. */
export function tierOf(name: unknown): string | undefined {
  const tier = typeof name === 'string' ? name.toLowerCase() : '';
  return STANDARD_TIERS.includes(tier) ? undefined : tier;
}
