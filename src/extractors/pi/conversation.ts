/** Turns the messages and summaries of one conversation into calls and gaps. */
import { isBlank, plus } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry, type Outcome } from '../../accounting/evidence.js';
import type { Gap, GapName, Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { sumBy } from '../../collections.js';
import { isObjectAt } from '../../input/fields.js';
import { piGaps } from './gaps.js';
import {
  countsOf,
  subagents,
  wasBilledAnyway,
  type Message,
  type SideEntry,
  type Usage,
} from './records.js';

/** What one message or entry adds to its run. */
export interface Work {
  /** The same in the session file and in the stream. */
  key: string;
  /** True for a reply or a compaction, which both forms must hold. */
  isInBothForms: boolean;
  entries: Entry[];
  gaps: Gap[];
  /** pi's own estimate, in USD. */
  cost: number;
}

export interface Route {
  model?: string;
  provider?: string;
  api?: string;
}

const BUILT_IN_TOOLS = new Set(
  'read bash powershell edit write grep find ls tool_search'.split(' '),
);
const OUTCOMES = new Map<string, Outcome>([
  ['stop', 'succeeded'],
  ['error', 'failed'],
  ['aborted', 'cancelled'],
]);

export class Conversation {
  /** The model in use, which also writes the summaries. */
  route: Route = {};
  outcome: Outcome = 'unknown';
  /** The record being read, and when it was saved. */
  line = 1;
  time: number | undefined;
  /** The prompt or tool result that has no reply yet. */
  #waiting: { line: number; time: number | undefined; isToolError: boolean } | undefined;

  constructor(
    readonly file: string,
    readonly thread = MAIN_THREAD,
    readonly subagent?: string,
  ) {}

  readMessage(message: Message, work: Work): void {
    const { role } = message;
    if (role === 'assistant') return this.#readReply(message, work);
    if (role === 'toolResult') this.#readToolResult(message, work);
    else if (role !== 'user') return;
    // A prompt that was typed while a tool ran is saved after the tool's result, but is older.
    else if ((message.timestamp ?? 0) > (this.#waiting?.time ?? Infinity)) {
      work.gaps.push(...this.unanswered());
    }
    this.#waiting = { line: this.line, time: this.time, isToolError: message.isError === true };
    this.outcome = 'unknown';
  }

  /** A compaction is the sum of one or two requests. */
  readSummary(summary: SideEntry, kind: Entry['kind'], work: Work): void {
    const { usage, fromHook } = summary;
    if (isObjectAt(usage)) {
      this.#add(usage, fromHook ? {} : this.route, kind, 'compaction', work);
      return;
    }
    const gap = this.gap(fromHook ? 'pi_extension_usage' : 'summary_uncounted');
    const clues = { inputTokens: summary.tokensBefore };
    work.gaps.push({ ...gap, hides: 'compaction', purpose: 'compaction', clues });
  }

  /** A refresh of the prompt cache, or a call that an extension reported. */
  readSideCall({ usage, model, provider }: SideEntry, work: Work): void {
    const api = provider === 'anthropic' ? 'anthropic-messages' : undefined;
    this.#add(usage, { model, provider, api }, 'call', 'other', work);
  }

  unanswered(): Gap[] {
    return this.#waiting ? [this.gap('unanswered', undefined, this.#waiting)] : [];
  }

  gap(name: GapName<typeof piGaps>, model?: string, at: Pick<Entry, 'line' | 'time'> = this): Gap {
    const { file, thread, subagent } = this;
    const place: Place = { file, line: at.line };
    return piGaps.at(name, place, { model, thread, subagent, interval: instant(at.time) });
  }

  #readReply(reply: Message, work: Work): void {
    const { provider, api, usage, content, responseId, stopReason = '' } = reply;
    const followsToolError = this.#waiting?.isToolError;
    this.#waiting = undefined;
    // OpenClaw notes what it delivered to a chat as replies of its own.
    if (provider === 'openclaw') return;
    const model = reply.responseModel ?? reply.model;
    this.route = { model, provider, api };
    this.outcome = OUTCOMES.get(stopReason) ?? 'unknown';
    const loss =
      stopReason === 'error' ? 'failed' : stopReason === 'aborted' ? 'aborted' : undefined;
    if (loss && !responseId && content.length === 0 && isBlank(countsOf(usage, api))) {
      // The provider refused the request, or the abort came during a tool and none was sent.
      const isFree = loss === 'failed' ? !wasBilledAnyway(reply.errorMessage) : followsToolError;
      if (!isFree) work.gaps.push(this.gap(loss, model));
      return;
    }

    const entry = this.#add(usage, this.route, 'call', 'conversation', work, loss !== undefined);
    entry.responseId = responseId;
    entry.time = reply.timestamp ?? this.time;
    entry.tools = content.filter((it) => it.type === 'toolCall').map((it) => it.name ?? 'unnamed');
    if (loss) {
      const characters = sumBy(content, (it) => it.text ?? it.thinking ?? 0);
      const clues = { characters, countedOutput: usage.output || 0 };
      const hides = entry.counts.input_tokens ? 'output' : 'request';
      work.gaps.push({ ...this.gap(loss, model, entry), hides, clues });
    } else if (api === 'openai-completions' && usage.reasoning === null && usage.output) {
      work.gaps.push(this.gap('pi_old_counts', model, entry));
    }
  }

  #readToolResult(result: Message, work: Work): void {
    const { usage, toolName = 'unnamed' } = result;
    if (isObjectAt(usage)) return void this.#add(usage, {}, 'remainder', 'other', work);
    if (BUILT_IN_TOOLS.has(toolName)) return;
    const { results } = result.details;
    const listed = results.kind === 'list' ? results.read(subagents) : [];
    const children = listed.filter((it) => it.messages.length > 0);
    for (const [index, { agent, messages }] of children.entries()) {
      const child = new Conversation(this.file, `${result.toolCallId}:${index}`, agent);
      child.line = this.line;
      for (const message of messages) {
        child.time = message.timestamp;
        child.readMessage(message, work);
      }
      // Its replies are all here, but its summaries are not.
      const unseen: Gap = { ...child.gap('pi_extension_usage'), hides: 'occasional_calls' };
      work.gaps.push(...child.unanswered(), { ...unseen, detail: toolName, interval: undefined });
    }
    if (children.length > 0) return;
    work.gaps.push({ ...this.gap('pi_extension_usage'), detail: toolName, purpose: 'other' });
  }

  #add(
    usage: Usage,
    route: Route,
    kind: Entry['kind'],
    purpose: Entry['purpose'],
    work: Work,
    isCut = false,
  ): Entry {
    const { file, line, time, thread, subagent } = this;
    const { model, provider } = route;
    const { total = 0, totalFromProvider } = usage.cost;
    const counts = countsOf(usage, route.api);
    const entry: Entry = {
      kind,
      counts,
      model,
      provider,
      responseId: undefined,
      time,
      interval: kind === 'remainder' ? instant(time) : undefined,
      thread,
      subagent,
      purpose,
      tools: undefined,
      cacheWrite1hTokens: usage.cacheWrite1h ?? undefined,
      reportedCost: totalFromProvider ? { amount: total, currency: 'USD' } : undefined,
      file,
      line,
    };
    work.entries.push(entry);
    if (!totalFromProvider) work.cost += total;
    const sum = plus(counts.input_tokens, counts.output_tokens);
    if (isCut) return entry;
    if (isBlank(counts)) work.gaps.push({ ...this.gap('no_usage', model), purpose });
    else if (sum !== (usage.totalTokens ?? sum)) {
      work.gaps.push({ ...this.gap('total_mismatch', model), interval: undefined });
    }
    return entry;
  }
}
