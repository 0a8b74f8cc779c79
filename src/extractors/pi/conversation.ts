/** Turns the messages and summaries of one conversation into calls and gaps. */
import { isBlank } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry, type Outcome } from '../../accounting/evidence.js';
import type { GapName } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { sumBy } from '../../collections.js';
import { isObjectAt } from '../../input/fields.js';
import { contradicts, PartReader, type Moment, type PartEntry } from '../parts.js';
import { piGaps } from './gaps.js';
import { countsOf, subagents, wasBilledAnyway } from './records.js';
import type { Line, Message, PiPart, SideEntry, Usage } from './records.js';

export interface Route {
  model?: string;
  provider?: string;
  api?: string;
}

const BUILT_IN_TOOL = /^(?:read|bash|powershell|edit|write|grep|find|ls|tool_search)$/;
const OUTCOMES = new Map<unknown, Outcome>([
  ['stop', 'succeeded'],
  ['error', 'failed'],
  ['aborted', 'cancelled'],
]);

export function routeOf({ responseModel, model, provider, api }: Message): Route {
  return { model: responseModel ?? model, provider, api };
}

export class Conversation extends PartReader<PiPart, Line, GapName<typeof piGaps>> {
  protected readonly gaps = piGaps;
  override thread = MAIN_THREAD;
  /** The model in use, which also writes the summaries. */
  route: Route = {};
  outcome: Outcome = 'unknown';
  /** The prompt or tool result that has no reply yet. */
  #waiting: Moment | undefined;
  #isAfterToolError = false;

  readMessage(message: Message): void {
    const { role } = message;
    if (role === 'assistant') this.#readReply(message);
    else if (role === 'toolResult') this.#readToolResult(message);
    else if (role !== 'user') {
      if (role === undefined || isObjectAt(message.usage)) this.lose('unknown_record');
      return;
    }
    // A prompt that was typed while a tool ran is saved after the tool's result, but is older.
    else if ((message.timestamp ?? 0) > (this.#waiting?.time ?? Infinity)) this.loseUnanswered();
    this.#isAfterToolError = message.isError === true;
    this.#waiting = role === 'assistant' ? undefined : this.now();
    if (this.#waiting) this.outcome = 'unknown';
  }

  readSummary(
    { usage, fromHook, tokensBefore }: SideEntry,
    kind: Entry['kind'],
    key: string,
  ): void {
    const purpose = 'compaction';
    if (isObjectAt(usage))
      this.addChecked(usage, fromHook ? {} : this.route, { kind, key, purpose });
    else {
      const name = fromHook ? 'pi_extension_usage' : 'summary_uncounted';
      this.lose(name, { hides: 'compaction', purpose, clues: { inputTokens: tokensBefore } });
    }
  }

  loseUnanswered(): void {
    if (this.#waiting) this.lose('unanswered', {}, this.#waiting);
  }

  /** Adds usage that should be whole, so that zeros or a wrong total are a loss. */
  addChecked(usage: Usage, route: Route, given: Partial<PartEntry>): Entry {
    const entry = this.#add(usage, route, given);
    const { counts, model, purpose } = entry;
    if (isBlank(counts)) this.lose('no_usage', { model, purpose });
    else if (contradicts(usage.totalTokens, counts)) {
      this.lose('total_mismatch', { model, interval: undefined });
    }
    return entry;
  }

  #readReply(reply: Message): void {
    const { usage, content, responseId, timestamp: time } = reply;
    // OpenClaw notes what it delivered to a chat as replies of its own.
    if (reply.provider === 'openclaw') return;
    const route = (this.route = routeOf(reply));
    const { model, api } = route;
    const outcome = (this.outcome = OUTCOMES.get(reply.stopReason) ?? 'unknown');
    const tools = content.filter((it) => it.type === 'toolCall').map((it) => it.name ?? 'unnamed');
    const given = { responseId, time, tools };
    if (outcome === 'succeeded' || outcome === 'unknown') {
      const entry = this.addChecked(usage, route, given);
      const mayBeOld = api === 'openai-completions' && usage.reasoning === null && usage.output;
      if (mayBeOld) this.lose('pi_old_counts', { model }, entry);
      return;
    }
    const loss = outcome === 'failed' ? 'failed' : 'aborted';
    if (!responseId && content.length === 0 && isBlank(countsOf(usage, api))) {
      // The provider refused the request, or the abort came during a tool and none was sent.
      const isFree =
        loss === 'failed' ? !wasBilledAnyway(reply.errorMessage) : this.#isAfterToolError;
      if (!isFree) this.lose(loss, { model });
      return;
    }
    const entry = this.#add(usage, route, given);
    const characters = sumBy(content, (it) => it.text ?? it.thinking ?? 0);
    const clues = { characters, countedOutput: usage.output || 0 };
    const hides = entry.counts.input_tokens ? 'output' : 'request';
    this.lose(loss, { model, hides, clues }, entry);
  }

  #readToolResult(result: Message): void {
    const { usage, toolName: detail = 'unnamed' } = result;
    if (isObjectAt(usage)) {
      const key = `tool ${result.timestamp} ${result.toolCallId}`;
      return void this.addChecked(usage, {}, { kind: 'remainder', key, purpose: 'other' });
    }
    if (BUILT_IN_TOOL.test(detail)) return;
    const children = result.details.results.read(subagents).filter((it) => it.messages.length > 0);
    if (children.length === 0) this.lose('pi_extension_usage', { detail, purpose: 'other' });
    for (const [index, { agent: subagent, messages }] of children.entries()) {
      const { part, line } = this;
      const thread = `${result.toolCallId}:${index}`;
      const child = Object.assign(new Conversation(this.file), { part, line, thread, subagent });
      for (const message of messages) {
        child.time = message.timestamp;
        child.readMessage(message);
      }
      child.loseUnanswered();
      // Its replies are all here, but its summaries are not.
      child.lose('pi_extension_usage', { detail, hides: 'occasional_calls', interval: undefined });
    }
  }

  #add(usage: Usage, { model, provider, api }: Route, given: Partial<PartEntry>): Entry {
    const entry = this.add(countsOf(usage, api), given);
    const { total: amount = 0, totalFromProvider } = usage.cost;
    entry.model = model;
    entry.provider = provider;
    entry.cacheWrite1hTokens = usage.cacheWrite1h ?? undefined;
    if (entry.kind === 'remainder') entry.interval = instant(this.time);
    if (totalFromProvider) entry.reportedCost = { amount, currency: 'USD' };
    else entry.ownEstimate = amount;
    return entry;
  }
}
