/** Turns a request's counts into a call, whichever release and form stated them. */
import { isBlank, NO_COUNTS, plus, type Counts } from '../../accounting/counts.js';
import type { Purpose } from '../../accounting/evidence.js';
import type { GapName, Place } from '../../accounting/gaps.js';
import { ANYWHERE, PartReader } from '../parts.js';
import { release, versionRank } from '../versions.js';
import { openCodeGaps } from './gaps.js';
import type { Line, Message, OpenCodePart, Step, Tokens } from './records.js';

/** For counts with no version: the last month that is surely before 1.3.16 ended here. */
const OLD_COUNTS_UNTIL = Date.UTC(2026, 2);

type OpenCodeGap = GapName<typeof openCodeGaps>;
/** The message of a request. A stream has none, and gives only a place and a time. */
type Origin = Place & Partial<Message>;

export class CallReader extends PartReader<OpenCodePart, Line, OpenCodeGap> {
  protected readonly gaps = openCodeGaps;

  addCall(step: Step | Message, origin: Origin, tools: string[], version?: string): void {
    const { model, provider, responseId, time } = origin;
    const { id: key, tokens = { ...NO_COUNTS, total: null }, cost: ownEstimate } = step;
    const { counts, flaw } = interpret(tokens, origin, version);
    const purpose = purposeOf(origin);
    this.add(counts, { key, model, provider, responseId, time, purpose, tools, ownEstimate }, step);
    if (flaw) this.loseIn(origin, flaw);
  }

  loseIn(origin: Origin, name: OpenCodeGap, count?: number): void {
    this.lose(name, { model: origin.model, purpose: purposeOf(origin), clues: { count } }, origin);
  }

  /** `link` takes this loss back if some file has the subagent's session. */
  expectChild(step: Step): void {
    const { child } = step;
    if (!child || this.isRepeat(child)) return;
    this.lose('relative_absent', { ...ANYWHERE, thread: child, detail: child }, step);
  }
}

function purposeOf({ type, agent }: Origin): Purpose | undefined {
  if (type === undefined) return undefined;
  return type === 'compaction' || agent === 'compaction' ? 'compaction' : 'conversation';
}

/**
 * Older releases put reasoning inside `output`, and some put the cache inside `input`. A `total`
 * settles the first. Otherwise only the version or the date tells, and that is a blind spot.
 */
function interpret(
  tokens: Tokens,
  { provider = '', time }: Origin,
  version: string | undefined,
): { counts: Counts; flaw?: OpenCodeGap } {
  const counts = inclusive(tokens, provider);
  const { total, input_tokens: input, output_tokens: output } = tokens;
  const reasoning = tokens.reasoning_tokens ?? 0;
  const sum = plus(counts.input_tokens, counts.output_tokens);
  if (isBlank(tokens)) return { counts, flaw: 'no_usage' };
  if (total !== null && total !== sum && total + reasoning !== sum)
    return { counts, flaw: 'total_mismatch' };

  const rank = versionRank(version);
  const isOld = rank ? rank < release('1.3.16') : (time ?? Infinity) < OLD_COUNTS_UNTIL;
  if (!isOld && total === null) return { counts };
  const guessesOutput = total === null && reasoning > 0;
  const holdsReasoning = guessesOutput
    ? !provider.startsWith('google') && reasoning <= (output ?? 0)
    : total !== null && total !== sum;
  const cache = (counts.input_tokens ?? 0) - (input ?? 0);
  const countsCacheTwice = /anthropic|bedrock/.test(provider)
    ? rank === release('1.3.4') || rank === release('1.3.5')
    : total === null && (rank ?? Infinity) < release('1.0.62');
  const holdsCache = countsCacheTwice && cache > 0 && cache <= (input ?? 0);
  return {
    counts: {
      ...counts,
      input_tokens: holdsCache ? input : counts.input_tokens,
      output_tokens: holdsReasoning ? output : counts.output_tokens,
    },
    flaw: guessesOutput || holdsCache ? 'opencode_old_counts' : undefined,
  };
}

/** OpenCode writes 0 for a count that the provider omits. Only Anthropic always states cache writes. */
export function inclusive(stated: Counts, provider?: string): Counts {
  const {
    cached_input_tokens: read,
    cache_write_input_tokens: written,
    reasoning_tokens: reasoning,
  } = stated;
  return {
    input_tokens: plus(stated.input_tokens, plus(read, written)),
    cached_input_tokens: read,
    cache_write_input_tokens: written === 0 && provider !== 'anthropic' ? null : written,
    output_tokens: plus(stated.output_tokens, reasoning),
    reasoning_tokens: reasoning === 0 ? null : reasoning,
  };
}
