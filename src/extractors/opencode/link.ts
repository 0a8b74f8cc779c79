/** Merges what the files hold of each session, and makes one run of a session and its subagents. */
import {
  countsBeyond,
  fallsShort,
  isBlank,
  NO_COUNTS,
  sumCounts,
} from '../../accounting/counts.js';
import { MAIN_THREAD, type RunEvidence } from '../../accounting/evidence.js';
import { groupBy, maxOf } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import { entriesIn, linkParts, ofForm, partsIn, type Family } from '../forms.js';
import { CallReader, inclusive } from './calls.js';
import { openCodeGaps } from './gaps.js';
import { outcomeOf } from './records.js';
import type { Info, Message, OpenCodePart, Step, Tokens } from './records.js';

export function link(files: readonly ScannedFile<OpenCodePart[]>[]): RunEvidence[] {
  const known = new Set<unknown>(partsIn(files).map(({ sessionId }) => sessionId));
  return linkParts(files, {
    harness: 'opencode',
    forms: ['saved', 'stream'],
    judge(run, parts, root) {
      judge(run, parts, root);
      run.gaps = run.gaps.filter(
        (it) => !(openCodeGaps.is('relative_absent', it) && known.has(it.thread)),
      );
    },
  });
}

function judge(run: RunEvidence, parts: Family<OpenCodePart>, root: OpenCodePart): void {
  if (root.form === 'tableless') {
    run.isUnreadable = true;
    return void run.gaps.push(openCodeGaps.at('database_without_tables', root));
  }
  const sessions = groupBy(parts, ({ sessionId }) => sessionId);
  const children = new Set(parts.filter((it) => it.isSubagent).map((it) => it.sessionId));
  const ids = parts.flatMap(({ sessionId, related = [] }) => [sessionId, ...related]);
  run.id = ids.find((id) => !children.has(id)) ?? run.id;
  run.entries = [];
  let isProved = true;
  for (const [id, own] of sessions) {
    const [first] = own as Family<OpenCodePart>;
    if (first.form === 'stream') {
      run.entries = run.entries.concat(entriesIn(own));
      run.gaps = run.gaps.concat(...own.map(({ gapsIfAlone = [] }) => gapsIfAlone));
      run.gaps.push(openCodeGaps.at('opencode_stream_only', first));
      continue;
    }
    const session = new SavedSession(first, own);
    run.entries = run.entries.concat(session.part.entries);
    run.gaps = run.gaps.concat(session.part.gaps);
    isProved &&= session.part.canProve;
    if (id === run.id) run.outcome = session.part.outcome ?? run.outcome;
  }
  if (!isProved) run.gaps.push(openCodeGaps.at('opencode_unlogged_calls', root));
  if (!sessions.has(run.id))
    run.gaps.push(openCodeGaps.at('relative_absent', root, { detail: run.id }));
}

/** Finds the calls in all that was saved of one session, and the signs of calls that were lost. */
class SavedSession extends CallReader {
  readonly #info: Info | undefined;

  constructor(first: OpenCodePart, parts: OpenCodePart[]) {
    super(first.file);
    this.line = first.line;
    const part = this.begin('saved', first.sessionId);
    const saved = ofForm(parts, 'saved');
    const info = (this.#info = saved
      .flatMap((it) => it.info ?? [])
      .sort(byProgress)
      .at(-1));
    const messages = latestMessages(saved.flatMap(({ messages = [] }) => messages));
    const isSubagent = saved.some((it) => it.isSubagent);
    this.thread = isSubagent ? first.sessionId : MAIN_THREAD;
    if (isSubagent) this.subagent = info?.agent ?? messages.find((it) => it.agent)?.agent;

    this.#readMessages(
      messages,
      saved.flatMap(({ steps = [] }) => steps),
    );
    if (info?.counters) this.#addRemainder(info.counters, messages);
    // An older step that is not saved was undone, which is no sign of a stale file.
    const newer = parts.find(
      ({ lastStep }) =>
        (lastStep?.time ?? 0) > (messages.at(-1)?.time ?? 0) &&
        !messages.some(({ id }) => id === lastStep?.messageId),
    );
    if (newer) this.lose('session_behind', { interval: undefined }, newer.lastStep);
    // Without the session's own time, a fork's copies cannot be told from its work.
    if (!info) this.lose('record_absent', { doubts: 'everything' });

    const last = messages.findLast(({ type }) => type === 'user' || type === 'assistant');
    const cameToRest = last?.type === 'assistant' && last.finish !== 'tool-calls';
    part.outcome = last && outcomeOf(last);
    part.canProve =
      saved.length === 1 && first.canProve && cameToRest && (isSubagent || !!first.wasTitled);
  }

  #readMessages(messages: readonly Message[], steps: readonly Step[]): void {
    const stepsOf = groupBy(new Map(steps.map((it) => [it.id, it])).values(), (it) => it.messageId);
    // A fork starts with copies of its source's messages, under new ids but with their old times.
    const own = messages.filter(({ time = Infinity }) => time >= (this.#info?.created ?? 0));
    for (const message of own) {
      // The upgrade to 2.x also copies a message's tools, which its 1.x parts already name.
      const ofMessage = (stepsOf.get(message.id) ?? []).filter((it) => message.isV2 || !it.isV2);
      if (message.type === 'compaction') this.#readCompaction(message);
      if (message.type !== 'assistant') continue;
      if (message.isV2) this.#readReply(message, ofMessage);
      else this.#readSteps(message, ofMessage);
      for (const step of ofMessage) this.expectChild(step);
    }
    for (const { id } of messages) stepsOf.delete(id);
    for (const [orphan] of stepsOf.values()) this.lose('record_absent', {}, orphan);

    const last = own.findLast(({ type = '' }) => ['user', 'assistant', 'idle'].includes(type));
    const awaitsReply = last?.type === 'user' || (last?.completed && last.finish === 'tool-calls');
    if (last?.isV2 && awaitsReply) this.loseIn({ ...last, model: undefined }, 'unfinished');
  }

  /** A 1.x message has a `step-start` for each attempt, and repeats only its last step's usage. */
  #readSteps(message: Message, steps: readonly Step[]): void {
    const { completed, failure, tokens = NO_COUNTS } = message;
    const ends = steps.filter((it) => it.type === 'step-finish');
    const lost = steps.filter((it) => it.type === 'step-start').length - ends.length;
    for (const end of ends) {
      this.addCall(end, message, end === ends[0] ? toolsIn(steps) : [], this.#info?.version);
    }
    if (completed === undefined) this.loseIn(message, 'unfinished', Math.max(lost, 1));
    else if (failure === 'aborted' && (lost > 0 || ends.length === 0))
      this.loseIn(message, 'aborted');
    else if (lost > 0 || failure === 'rejected')
      this.loseIn(message, 'reply_cut', Math.max(lost, 1));
    else if (ends.length === 0 && !isBlank(tokens)) this.loseIn(message, 'record_absent');
  }

  /** A 2.x message is one request. */
  #readReply(message: Message, steps: readonly Step[]): void {
    const { completed, failure, tokens, hasContent } = message;
    if (failure === 'refused' && !hasContent && isBlank(tokens ?? NO_COUNTS)) return;
    if (tokens) this.addCall(message, message, toolsIn(steps));
    if (completed === undefined) this.loseIn(message, 'unfinished');
    else if (!tokens) this.loseIn(message, failure === 'aborted' ? 'aborted' : 'reply_cut');
  }

  /** One that the upgrade to 2.x copied is complete and has no usage, which the counters keep. */
  #readCompaction(message: Message): void {
    const { tokens, status } = message;
    if (tokens) this.addCall(message, message, []);
    if (status === 'running') this.loseIn(message, 'unfinished');
    else if (status === 'failed' && !tokens) this.loseIn(message, 'compaction_failed');
  }

  /**
   * What 2.x's counters hold beyond the messages. A fork made by 2.x starts them at 0, and the ids
   * of its copies end in a number. The upgrade starts them at the sum of all 1.x replies, even copies.
   */
  #addRemainder(counters: Tokens, messages: readonly Message[]): void {
    const { created: from = 0, updated = from } = this.#info ?? {};
    const counted = messages.filter(({ id, isV2 }) => !isV2 || !/^msg_.+_\d+$/.test(id));
    const itemised = sumCounts(counted.flatMap((it) => it.tokens ?? []));
    const rest = countsBeyond(counters, itemised);
    // The export of an upgraded fork does not say how much of the rest is a copied compaction's.
    const holdsCopy =
      counted.every((it) => it.isV2) &&
      counted.some((it) => it.type === 'compaction' && !it.tokens && (it.time ?? 0) < from);
    if (holdsCopy || fallsShort(counters, itemised)) this.lose('counters_mismatch');
    else if (!isBlank(rest)) {
      const until = Math.max(
        updated,
        maxOf(messages, ({ completed = 0 }) => completed),
      );
      this.add(inclusive(rest), { kind: 'remainder', interval: { from, until } });
    }
  }
}

function toolsIn(steps: readonly Step[]): string[] {
  return steps.flatMap(({ tool }) => tool ?? []);
}

/** 2.x's counters only grow. */
function byProgress(a: Info, b: Info): number {
  const counted = (it: Info): number => it.counters?.input_tokens ?? -1;
  return counted(a) - counted(b) || (a.updated ?? 0) - (b.updated ?? 0);
}

/** Each message in its last state. A 1.x message outranks the copy that the upgrade made of it. */
function latestMessages(states: readonly Message[]): Message[] {
  const rankOf = ({ isV2, completed, tokens, status }: Message): number =>
    (isV2 ? 0 : 4) + (completed || (status && status !== 'running') ? 2 : 0) + (tokens ? 1 : 0);
  const latest = new Map<string, Message>();
  for (const state of states) {
    if (rankOf(state) >= rankOf(latest.get(state.id) ?? state)) latest.set(state.id, state);
  }
  return [...latest.values()].sort((a, b) => (a.time ?? 0) - (b.time ?? 0));
}
