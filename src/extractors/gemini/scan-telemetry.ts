/**
 * The file of `GEMINI_TELEMETRY_OUTFILE`: indented documents, one after another, from any number of
 * processes. Only `api_response` events are counted. Other events, spans and metrics repeat them.
 */
import { MAIN_THREAD } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { getOrCreate, unique } from '../../collections.js';
import { isRefusal } from '../../providers/refusal.js';
import { geminiGaps, type GeminiGap } from './gaps.js';
import {
  contradicts,
  countsOf,
  event,
  newGeminiPart,
  purposeOf,
  resourceOf,
  type GeminiPart,
  type Line,
} from './records.js';

const FIRST_EVENT = 'gemini_cli.config';
const LAST_EVENT = 'gemini_cli.plan.approval_mode_duration';

/** `/clear` starts another session in the same process. */
interface Process {
  sessions: Map<string, Session>;
  current?: Session;
  first: string;
  last: string;
}

interface Session {
  part: GeminiPart;
  /** A gap for each request that has had no answer so far. */
  open: Gap[];
}

export class TelemetryReader {
  readonly #all: Process[] = [];
  readonly #latest = new Map<string, Process>();

  read(record: Line, place: Place): void {
    const it = record.attributes.read(event);
    const { 'event.name': name, 'event.timestamp': time, 'session.id': id = '', model } = it;
    if (name === undefined) return;
    // A resumed session can get the same process id again, as it does in a container.
    const key = `${resourceOf(record, 'process.pid')} ${resourceOf(record, 'session.id')}`;
    let process = this.#latest.get(key);
    if (!process || name === FIRST_EVENT) {
      this.#all.push((process = { sessions: new Map(), first: name, last: name }));
      this.#latest.set(key, process);
    }
    process.last = name;
    const { sessions, current } = process;
    const { part, open } = (process.current = getOrCreate(sessions, id, () => {
      // A fallback to another model goes on under a new id, while the log keeps the old one.
      if (name === 'gemini_cli.flash_fallback' && current) {
        current.part.related.push(id);
        return current;
      }
      return { part: { ...newGeminiPart('telemetry', id, place), startedAt: time }, open: [] };
    }));
    const mark = `${key} ${time} ${name} ${it.prompt_id} ${it.input_token_count}`;
    if (part.records++ === 0) part.marks.push(mark);

    const thread = /^([^#]+)#\d+$/.exec(it.prompt_id ?? '')?.[1] ?? MAIN_THREAD;
    const purpose = purposeOf(it.role);
    const gap = (code: GeminiGap): Gap =>
      geminiGaps.at(code, place, { thread, purpose, interval: instant(time), clues: { model } });
    if (name === 'gemini_cli.agent.start' && it.agent_id) {
      part.related.push(it.agent_id);
      part.agents[it.agent_id] = it.agent_name;
    } else if (name === 'gemini_cli.api_request') open.push(gap('unanswered'));
    else if (name === 'gemini_cli.api_error' || name === 'gemini_cli.api_response') {
      open.splice(
        open.findLastIndex((request) => request.thread === thread && request.purpose === purpose),
        1,
      );
      if (name === 'gemini_cli.api_error') {
        if (!isRefusal(it.status_code)) part.gaps.push(gap('reply_lost'));
      } else if (it.input_token_count === 0) part.gaps.push(gap('no_usage'));
      else {
        const counts = countsOf(
          it.input_token_count,
          it.tool_token_count,
          it.cached_content_token_count,
          it.output_token_count,
          it.thoughts_token_count,
        );
        if (contradicts(it.total_token_count, counts)) part.gaps.push(gap('wrong_total'));
        part.entries.push({ kind: 'call', ...place, counts, model, time, thread, purpose });
        part.ids.push(mark);
      }
    } else if (it['gen_ai.response.id'] && it['gen_ai.usage.input_tokens']) {
      // The record that follows a response repeats it, and alone has the provider's id.
      const call = part.entries.at(-1);
      if (call) call.responseId ??= it['gen_ai.response.id'];
    }
  }

  finish(): GeminiPart[] {
    return this.#all.flatMap(({ sessions, first, last }) =>
      unique(sessions.values()).map(({ part, open }) => ({
        ...part,
        gaps: part.gaps.concat(open),
        canProve: first === FIRST_EVENT && last === LAST_EVENT,
      })),
    );
  }
}
