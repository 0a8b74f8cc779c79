/** A run is one session, with its resumes and subagents, in whichever forms are there. */
import { countsBeyond, fallsShort, isBlank, sameCounts, totalOf } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry, type RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Interval } from '../../accounting/gaps.js';
import { intervalAround } from '../../accounting/intervals.js';
import { connected, earliest, groupBy, unique } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import { entriesIn, lossesIn, nameSubagents, partSettler, twinsOf } from '../forms.js';
import { statedLabels } from '../runs.js';
import { geminiGaps } from './gaps.js';
import type { GeminiPart } from './records.js';

type Usage = Pick<RunEvidence, 'entries' | 'gaps'>;
type Forms = Record<'logs' | 'printed' | 'telemetry', GeminiPart[]>;

const isSideCall = ({ purpose = 'conversation' }: Entry): boolean => purpose !== 'conversation';
const isOfMain = ({ thread }: Entry): boolean => thread === MAIN_THREAD;
const holds = (whole: Entry[], part: Entry[]): boolean =>
  !fallsShort(totalOf(whole), totalOf(part), [
    'input_tokens',
    'cached_input_tokens',
    'output_tokens',
  ]);

export function link(files: readonly ScannedFile<GeminiPart[]>[]): RunEvidence[] {
  const parts = files.flatMap(({ facts }) => facts);
  const settle = partSettler<GeminiPart>(files);
  adoptResults(parts);
  const hasSums = parts.some(({ form }) => form === 'printed');
  return connected(parts, ({ sessionId, related }) => [sessionId, ...related]).map((family) => {
    const { kept, files: read, copies } = settle(family);
    const of = (form: string): GeminiPart[] => kept.filter((part) => part.form === form);
    const forms = { logs: of('log'), printed: of('printed'), telemetry: of('telemetry') };
    const root = [...forms.logs, ...forms.telemetry, ...forms.printed].find((it) => !it.isSubagent);
    const first = root ?? family[0];
    const { entries, gaps } = (forms.telemetry.length > 0 ? fromTelemetry : fromLogs)(forms, first);
    // Only a parent that saw its subagent end names it. The sums of some other run may hold this one.
    if (!root)
      gaps.push(
        geminiGaps.at('log_missing', first, { doubts: hasSums ? 'everything' : 'nothing' }),
      );
    nameSubagents(entries, kept);
    return {
      id: first.sessionId,
      harness: 'gemini',
      hasOneEndpoint: true,
      aliases: unique(kept.flatMap((it) => [it.sessionId, ...it.related])).map(
        (id) => `session:${id}`,
      ),
      outcome: forms.printed.at(-1)?.outcome ?? 'unknown',
      startedAt: earliest(kept.map(({ startedAt }) => startedAt)),
      labels: statedLabels({ project: first.project }),
      files: read,
      copies,
      entries,
      gaps: lossesIn(kept).concat(gaps),
    };
  });
}

/**
 * After a fallback to another model, a result has a session id that the log never saw. It then
 * belongs to the log whose replies add up to exactly its main conversation.
 */
function adoptResults(parts: GeminiPart[]): void {
  const printed = parts.filter(({ form }) => form === 'printed');
  if (printed.length === 0) return;
  const logs = parts.filter(({ form }) => form === 'log');
  const keyOf = ({ entries }: GeminiPart): string =>
    Object.values(totalOf(entries.filter(isOfMain))).join();
  const known = new Set(logs.map(({ sessionId }) => sessionId));
  const bySums = new Map(logs.map((log) => [keyOf(log), log.sessionId]));
  for (const result of printed) {
    const id = result.entries.some(isOfMain) && bySums.get(keyOf(result));
    if (id && !known.has(result.sessionId)) result.related.push(id);
  }
}

/** Telemetry has every request of the processes that wrote it. The other forms check that it has all. */
function fromTelemetry({ logs, printed, telemetry }: Forms, root: GeminiPart): Usage {
  const [entries, logged] = [entriesIn(telemetry), entriesIn(logs)];
  const twins = twinsOf(logged, entries);
  twins.forEach((twin, at) => twin && (twin.tools = logged[at]?.tools));
  const lacking = logged.filter((_, at) => !twins[at]);
  const gaps = lacking.slice(0, 1).map((call) =>
    geminiGaps.at('telemetry_short', call, {
      hides: 'request',
      clues: { count: lacking.length },
    }),
  );
  // A stream counts a web tool's input as output, so only the totals can be compared.
  if (tokensIn(entries) < tokensIn(entriesIn(printed)))
    gaps.push(geminiGaps.at('telemetry_short', root));
  const open = telemetry.find(({ canProve }) => !canProve);
  return {
    entries,
    gaps: open ? gaps.concat(geminiGaps.at('gemini_attempts_unlogged', open)) : gaps,
  };
}

function tokensIn(entries: Entry[]): number {
  const total = totalOf(entries);
  return (total.input_tokens ?? 0) + (total.output_tokens ?? 0);
}

function fromLogs({ logs, printed }: Forms, root: GeminiPart): Usage {
  const calls = entriesIn(logs);
  const interval = printed.length > 0 ? spanOf(calls) : undefined;
  const sums = entriesIn(printed).map((sum): Entry =>
    sum.interval ? sum : Object.assign(sum, { interval }),
  );
  const [sideCalls, talk] = [sums.filter(isSideCall), sums.filter((sum) => !isSideCall(sum))];
  const logged = new Set(logs.map(({ sessionId }) => sessionId));
  const missing = logs.flatMap((log) =>
    Object.entries(log.agents)
      .filter(([thread]) => !logged.has(thread))
      .map(([thread, subagent]) => geminiGaps.at('log_missing', log, { thread, subagent })),
  );
  const gaps: Gap[] = [];
  const stream = printed.find(({ startedAt }) => startedAt !== undefined);
  if (stream && [...printed, ...logs].some(({ usesWeb }) => usesWeb)) {
    gaps.push(geminiGaps.at('stream_unsplit', stream, { purpose: 'other' }));
  }

  if (logs.length > 0 && !(talk.length > 0 && holds(talk, calls))) {
    // Under the default model, a router is asked about each prompt.
    const count = Math.max(
      1,
      logs.reduce((sum, { prompts }) => sum + prompts, 0),
    );
    gaps.push(geminiGaps.at('gemini_side_calls_unlogged', root, { clues: { count } }));
    return {
      entries: calls.concat(sideCalls),
      gaps: gaps.concat(missing, ...logs.map((it) => it.unlogged)),
    };
  }

  // A result counts what the log leaves out, and the log shows what broke and that no process is absent.
  const isEqual = (test: (entry: Entry) => boolean): boolean =>
    sameCounts(totalOf(talk.filter(test)), totalOf(calls.filter(test)));
  const isOneProcess =
    printed.length === 1 && logs.length === logged.size && !logs.some((log) => log.isResumed);
  const isProved =
    root.form === 'log' &&
    missing.length === 0 &&
    [...logs, ...printed].every(({ canProve }) => canProve) &&
    (isOneProcess || (isEqual(isOfMain) && isEqual(() => true)));
  if (!isProved) gaps.push(geminiGaps.at('gemini_attempts_unlogged', root));
  return { entries: withRemainders(calls, talk).concat(sideCalls), gaps };
}

/**
 * The calls, and what each model's sums hold beyond them. A log names the model that was asked for,
 * such as `gemini-flash-latest`, and the sums name the one that answered. Where that cannot be
 * matched up, the sums stand alone.
 */
function withRemainders(calls: Entry[], sums: Entry[]): Entry[] {
  const served = groupBy(sums, ({ model }) => model);
  const asked = new Set(calls.map(({ model }) => model));
  const others = [...served.keys()].filter((model) => served.size === 1 || !asked.has(model));
  const other = others.length === 1 ? others[0] : undefined;
  const held = groupBy(calls, ({ model }) => (served.has(model) ? model : other));
  if (calls.length === 0 || [...held].some(([model, own]) => !holds(served.get(model) ?? [], own)))
    return sums;
  return [...served].flatMap(([model, parts]) => {
    const own = (held.get(model) ?? []).map((call) => ({ ...call, model: model ?? call.model }));
    const counts = countsBeyond(totalOf(parts), totalOf(own));
    const requests = parts.reduce((sum, part) => sum + (part.requests ?? NaN), -own.length);
    const rest: Entry = {
      ...(parts[0] as Entry),
      counts,
      requests: requests > 0 ? requests : undefined,
      thread: parts.every(isOfMain) ? MAIN_THREAD : undefined,
      interval: spanOf([...parts, ...own]),
    };
    return isBlank(counts) ? own : [...own, rest];
  });
}

function spanOf(entries: Entry[]): Interval | undefined {
  const times = entries.flatMap(({ time, interval }) => time ?? Object.values(interval ?? {}));
  return intervalAround(times);
}
