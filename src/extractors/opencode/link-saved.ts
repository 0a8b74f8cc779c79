/** Merges all that was saved of one session, and finds its calls and the signs of lost ones. */
import { countsBeyond, fallsShort, isBlank, sumCounts } from '../../accounting/counts.js';
import { MAIN_THREAD } from '../../accounting/evidence.js';
import { groupBy, maxOf } from '../../collections.js';
import { ofForm, type Family } from '../forms.js';
import { CallReader, inclusive } from './calls.js';
import { outcomeOf } from './records.js';
import type { Info, Message, OpenCodePart, Step, Tokens } from './records.js';

export function mergeSaved(parts: Family<OpenCodePart>): OpenCodePart {
  const [first] = parts;
  const saved = ofForm(parts, 'saved');
  const infos = saved.flatMap(({ info }) => info ?? []);
  const messages = latestMessages(saved.flatMap((it) => it.messages ?? []));
  const steps = saved.flatMap((it) => it.steps ?? []);
  const isSubagent = saved.some((it) => it.isSubagent);

  const reader = new MessageReader(first.file);
  reader.line = first.line;
  const session = reader.begin('saved', first.sessionId);
  const info = (session.info = infos.sort(byProgress).at(-1));
  reader.thread = isSubagent ? session.sessionId : MAIN_THREAD;
  if (isSubagent) reader.subagent = info?.agent ?? messages.find((it) => it.agent)?.agent;
  reader.readMessages(messages, steps);
  if (info?.counters) reader.addRemainder(info.counters, messages);
  for (const { lastStep } of parts) {
    // An older step that is not saved was undone, which is no sign of a stale file.
    const isNewer = (lastStep?.time ?? 0) > (messages.at(-1)?.time ?? 0);
    if (!isNewer || messages.some(({ id }) => id === lastStep?.messageId)) continue;
    reader.lose('session_behind', { interval: undefined }, lastStep);
  }
  // Without the session's own time, a fork's copies cannot be told from its work.
  if (!info) reader.lose('record_absent', { doubts: 'everything' });

  const last = messages.findLast(({ type }) => type === 'user' || type === 'assistant');
  const cameToRest = last?.type === 'assistant' && last.finish !== 'tool-calls';
  const madeNoTitle = isSubagent || first.wasTitled === true;
  session.outcome = last && outcomeOf(last);
  session.canProve = saved.length === 1 && first.canProve && cameToRest && madeNoTitle;
  return session;
}

class MessageReader extends CallReader {
  readMessages(messages: readonly Message[], steps: readonly Step[]): void {
    const stepsOf = groupBy(new Map(steps.map((it) => [it.id, it])).values(), (it) => it.messageId);
    // A fork starts with copies of its source's messages, under new ids but with their old times.
    const own = messages.filter(({ time = Infinity }) => time >= (this.part.info?.created ?? 0));
    for (const message of own) {
      // The upgrade to 2.x also copies a message's tools, which its 1.x parts already name.
      const ofMessage = (stepsOf.get(message.id) ?? []).filter((it) => message.isV2 || !it.isV2);
      if (message.type === 'compaction') this.#readCompaction(message);
      else if (message.type !== 'assistant' && message.tokens)
        this.loseIn(message, 'unknown_message');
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
    const { completed, failure, tokens } = message;
    const ends = steps.filter((it) => it.type === 'step-finish');
    const lost = steps.filter((it) => it.type === 'step-start').length - ends.length;
    for (const end of ends) {
      this.addCall(end, message, end === ends[0] ? toolsIn(steps) : [], this.part.info?.version);
    }
    if (completed === undefined) this.loseIn(message, 'unfinished', Math.max(lost, 1));
    else if (failure === 'aborted' && (lost > 0 || ends.length === 0))
      this.loseIn(message, 'aborted');
    else if (lost > 0 || failure === 'rejected')
      this.loseIn(message, 'reply_cut', Math.max(lost, 1));
    else if (ends.length === 0 && tokens && !isBlank(tokens)) this.loseIn(message, 'record_absent');
  }

  /** A 2.x message is one request. */
  #readReply(message: Message, steps: readonly Step[]): void {
    const { completed, failure, tokens, hasContent } = message;
    if (failure === 'refused' && !hasContent && (!tokens || isBlank(tokens))) return;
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
  addRemainder(counters: Tokens, messages: readonly Message[]): void {
    const { created: from = 0, updated = from } = this.part.info ?? {};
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
