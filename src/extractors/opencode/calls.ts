/** Finds the calls of one session, and the signs of calls that were lost. */
import {
  countsBeyond,
  fallsShort,
  isBlank,
  NO_COUNTS,
  plus,
  sumCounts,
  type Counts,
} from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import type { Gap, GapName, Place, Scope } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { groupBy } from '../../collections.js';
import { release, versionRank } from '../versions.js';
import { openCodeGaps } from './gaps.js';
import type { Info, Message, Part, StreamEvent, Tokens } from './records.js';

/** For counts with no version: the last month that is surely before 1.3.16 ended here. */
const OLD_COUNTS_UNTIL = Date.UTC(2026, 2);

type Origin = Place &
  Partial<Pick<Message, 'model' | 'provider' | 'created' | 'agent' | 'type' | 'responseId'>>;

export class SessionCalls {
  readonly entries: Entry[] = [];
  readonly gaps: Gap[] = [];
  /** The sessions of the subagents that it started. */
  readonly children = new Map<string, Place>();
  /** OpenCode's own estimate, in USD. */
  cost = 0;
  readonly #counted = new Set<string>();

  constructor(
    readonly info: Info,
    readonly scope: Pick<Scope, 'thread' | 'subagent'>,
  ) {}

  /** `messages` are in order of time, and each message and part is there once. */
  readSaved(messages: readonly Message[], parts: readonly Part[], place: Place): void {
    const partsOf = groupBy(parts, (it) => it.messageId);
    // A fork starts with copies of its source's messages, under new ids but with their old times.
    const own = messages.filter((it) => (it.created ?? Infinity) >= (this.info.created ?? 0));
    for (const message of own) {
      const ofMessage = partsOf.get(message.id) ?? [];
      if (message.type === 'compaction') this.#readCompaction(message);
      else if (message.type !== 'assistant') continue;
      else if (message.isV2) this.#readReply(message, ofMessage);
      else this.#readSteps(message, ofMessage);
    }
    for (const { id } of messages) partsOf.delete(id);
    for (const [orphan = place] of partsOf.values()) this.lose('record_absent', orphan);

    const last = own.findLast(
      ({ type }) => type === 'user' || type === 'assistant' || type === 'idle',
    );
    const awaitsReply = last?.type === 'user' || (last?.completed && last.finish === 'tool-calls');
    if (last?.isV2 && awaitsReply) this.lose('unfinished', { ...last, model: undefined });
    if (this.info.counters) this.#addRemainder(this.info.counters, messages, place);
  }

  /** 2.x prints a `step_start` before it sends a request, and 1.x when the reply begins. */
  readStream(events: readonly StreamEvent[]): void {
    const isV1 = events.some((it) => typeof it.tokens?.total === 'number');
    const originOf = ({ file, line, time }: StreamEvent): Origin => ({ file, line, created: time });
    let open: StreamEvent | undefined;
    let output: Part[] = [];
    for (const event of events) {
      if (event.type === 'step-start') {
        const isRetryOfRefusal =
          !isV1 && output.length === 0 && open?.messageId === event.messageId;
        if (open && !isRetryOfRefusal) this.lose('reply_cut', originOf(open));
        open = event;
        output = [];
      } else if (event.type === 'step-finish') {
        if (!this.#counted.has(event.id)) this.#addCall(event, originOf(event), output);
        this.#counted.add(event.id);
        open = undefined;
        output = [];
      } else if (!event.failure) output.push(event);
      else if (event.failure === 'refused' && output.length === 0) open = undefined;
      else if (event.failure === 'rejected' && !open) this.lose('reply_cut', originOf(event));
    }
    if (open) this.lose('unfinished', originOf(open));
    this.#noteChildren(events);
  }

  lose(name: GapName<typeof openCodeGaps>, origin: Origin, count?: number): void {
    const { model, created } = origin;
    const interval = instant(created);
    const { thread, subagent } = this.scope;
    const purpose = origin.type ? purposeOf(origin) : undefined;
    const clues = { count };
    this.gaps.push(
      openCodeGaps.at(name, origin, { thread, subagent, model, interval, purpose, clues }),
    );
  }

  /** A 1.x message has a `step-start` for each attempt, and repeats only its last step's usage. */
  #readSteps(message: Message, parts: readonly Part[]): void {
    const { completed, failure, tokens = NO_COUNTS } = message;
    const steps = parts.filter((it) => it.type === 'step-finish');
    const lost = parts.filter((it) => it.type === 'step-start').length - steps.length;
    for (const step of steps)
      this.#addCall(step, message, step === steps[0] ? parts : [], this.info.version);
    this.#noteChildren(parts);
    if (completed === undefined) this.lose('unfinished', message, Math.max(lost, 1));
    else if (failure === 'aborted' && (lost > 0 || steps.length === 0))
      this.lose('aborted', message);
    else if (lost > 0 || failure === 'rejected') this.lose('reply_cut', message, Math.max(lost, 1));
    else if (steps.length === 0 && !isBlank(tokens)) this.lose('record_absent', message);
  }

  #readReply(message: Message, parts: readonly Part[]): void {
    const { completed, failure, tokens, hasContent } = message;
    if (failure === 'refused' && !hasContent && isBlank(tokens ?? NO_COUNTS)) return;
    if (tokens) this.#addCall(message, message, parts);
    this.#noteChildren(parts);
    if (completed === undefined) this.lose('unfinished', message);
    else if (!tokens) this.lose(failure === 'aborted' ? 'aborted' : 'reply_cut', message);
  }

  /** One that the upgrade to 2.x copied is complete and has no usage, which the counters keep. */
  #readCompaction(message: Message): void {
    if (message.tokens) this.#addCall(message, message, []);
    if (message.status === 'running') this.lose('unfinished', message);
    else if (message.status === 'failed' && !message.tokens)
      this.lose('compaction_failed', message);
  }

  /**
   * What 2.x's counters hold beyond the messages. A fork made by 2.x starts them at 0, and the ids
   * of its copies end in a number. The upgrade starts them at the sum of all 1.x replies, even copies.
   */
  #addRemainder(counters: Tokens, messages: readonly Message[], { file, line }: Place): void {
    const { created = 0, updated = created } = this.info;
    const counted = messages.filter(({ id, isV2 }) => !isV2 || !/^msg_.+_\d+$/.test(id));
    const itemised = sumCounts(counted.flatMap((it) => it.tokens ?? []));
    const rest = countsBeyond(counters, itemised);
    // The export of an upgraded fork does not say how much of the rest is a copied compaction's.
    const holdsCopy =
      counted.every((it) => it.isV2) &&
      counted.some((it) => it.type === 'compaction' && !it.tokens && (it.created ?? 0) < created);
    if (holdsCopy || fallsShort(counters, itemised)) this.lose('counters_mismatch', { file, line });
    else if (!isBlank(rest)) {
      const until = messages.reduce((end, it) => Math.max(end, it.completed ?? 0), updated);
      const interval = { from: created, until };
      this.entries.push({
        kind: 'remainder',
        counts: inclusive(rest),
        ...this.scope,
        interval,
        file,
        line,
      });
    }
  }

  #addCall(
    step: Pick<Part, 'tokens' | 'cost' | keyof Place>,
    origin: Origin,
    parts: readonly Part[],
    version?: string,
  ): void {
    const { model, provider, responseId, created: time } = origin;
    const { tokens = { ...NO_COUNTS, total: null }, file, line } = step;
    const { counts, flaw } = interpret(tokens, origin, version);
    const tools = parts.map((it) => it.tool).filter((it) => it !== undefined);
    const { thread, subagent } = this.scope;
    const purpose = purposeOf(origin);
    this.entries.push({
      kind: 'call',
      counts,
      model,
      provider,
      responseId,
      time,
      thread,
      subagent,
      purpose,
      tools,
      file,
      line,
    });
    this.cost += step.cost ?? 0;
    if (flaw) this.lose(flaw, origin);
  }

  #noteChildren(parts: readonly Part[]): void {
    for (const part of parts) if (part.child) this.children.set(part.child, part);
  }
}

function purposeOf({ type, agent }: Origin): Entry['purpose'] {
  return type === 'compaction' || agent === 'compaction' ? 'compaction' : 'conversation';
}

/**
 * Older releases put reasoning inside `output`, and some put the cache inside `input`. A `total`
 * settles the first. Otherwise only the version or the date tells, and that is a blind spot.
 */
function interpret(
  tokens: Tokens,
  { provider = '', created }: Origin,
  version: string | undefined,
): { counts: Counts; flaw?: GapName<typeof openCodeGaps> } {
  const counts = inclusive(tokens, provider);
  const { total, input_tokens: input, output_tokens: output } = tokens;
  const reasoning = tokens.reasoning_tokens ?? 0;
  const sum = plus(counts.input_tokens, counts.output_tokens);
  if (isBlank(tokens)) return { counts, flaw: 'no_usage' };
  if (total !== null && total !== sum && total + reasoning !== sum)
    return { counts, flaw: 'total_mismatch' };

  const rank = versionRank(version);
  const isOld = rank ? rank < release('1.3.16') : (created ?? Infinity) < OLD_COUNTS_UNTIL;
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
function inclusive(stated: Counts, provider?: string): Counts {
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
