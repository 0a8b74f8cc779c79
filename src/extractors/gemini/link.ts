/** A run is one session, with its resumes and subagents, in whichever forms are there. */
import { countsBeyond, fallsShort, isBlank, sameCounts, totalOf } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry, type RunEvidence } from '../../accounting/evidence.js';
import { intervalOver } from '../../accounting/intervals.js';
import { groupBy, partition, sumBy } from '../../collections.js';
import type { Copies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { entriesIn, linkParts, ofForm, partsIn, twinsOf } from '../forms.js';
import { geminiGaps } from './gaps.js';
import type { GeminiPart } from './records.js';

const isSideCall = ({ purpose = 'conversation' }: Entry): boolean => purpose !== 'conversation';
const isOfMain = ({ thread }: Entry): boolean => thread === MAIN_THREAD;
const COMPARED = ['input_tokens', 'cached_input_tokens', 'output_tokens'] as const;
const holds = (whole: Entry[], part: Entry[]): boolean =>
  !fallsShort(totalOf(whole), totalOf(part), COMPARED);

export function link(files: readonly ScannedFile<GeminiPart[]>[], copies: Copies): RunEvidence[] {
  const all = partsIn(files);
  const printed = ofForm(all, 'printed');
  adoptResults(printed, ofForm(all, 'log'));
  return linkParts(files, copies, {
    harness: 'gemini',
    hasOneEndpoint: true,
    forms: ['log', 'telemetry', 'printed'],
    judge(run, parts, root) {
      if (parts.some(({ form }) => form === 'telemetry')) fromTelemetry(run, parts, root);
      else fromLogs(run, parts, root);
      if (!root.isSubagent) return;
      // Only a parent that saw its subagent end names it, so another run's sums may hold this one.
      const doubts = printed.length > 0 ? 'everything' : 'nothing';
      run.gaps.push(geminiGaps.at('log_missing', root, { doubts }));
    },
  });
}

/**
 * After a fallback to another model, a result has a session id that the log never saw. It then
 * belongs to the log whose replies add up to exactly its main conversation. If no log does, it may
 * still overlap one that has the same model and that no other result accounts for.
 */
function adoptResults(printed: GeminiPart[], logs: GeminiPart[]): void {
  if (printed.length === 0 || logs.length === 0) return;
  const keyOf = ({ entries }: GeminiPart): string =>
    Object.values(totalOf(entries.filter(isOfMain))).join();
  const known = new Set(logs.map(({ sessionId }) => sessionId));
  const bySums = new Map(logs.map((log) => [keyOf(log), log.sessionId]));
  const matched = new Set(printed.map(keyOf));
  const modelsOf = ({ entries }: GeminiPart): unknown[] =>
    entries.filter(isOfMain).map(({ model }) => model);
  const unmatched = new Set(logs.filter((log) => !matched.has(keyOf(log))).flatMap(modelsOf));
  for (const result of printed) {
    if (known.has(result.sessionId) || !result.entries.some(isOfMain)) continue;
    const id = bySums.get(keyOf(result));
    if (id) result.related = [id];
    else if (result.mayHaveNewId && modelsOf(result).some((model) => unmatched.has(model))) {
      result.gaps.push(geminiGaps.at('result_of_a_log', result));
    }
  }
}

/** Telemetry has every request of the processes that wrote it. The other forms check that it has all. */
function fromTelemetry(run: RunEvidence, parts: GeminiPart[], root: GeminiPart): void {
  const telemetry = ofForm(parts, 'telemetry');
  const logged = entriesIn(ofForm(parts, 'log'));
  run.entries = entriesIn(telemetry);
  const twins = twinsOf(logged, run.entries);
  twins.forEach((twin, at) => twin && (twin.tools = logged[at]?.tools));
  const lacking = logged.filter((_, at) => !twins[at]);
  if (lacking[0]) {
    const clues = { count: lacking.length };
    run.gaps.push(geminiGaps.at('telemetry_short', lacking[0], { hides: 'request', clues }));
  }
  // A stream counts a web tool's input as output, so only the totals can be compared.
  const tokensIn = (entries: Entry[]): number =>
    sumBy(entries, ({ counts }) => (counts.input_tokens ?? 0) + (counts.output_tokens ?? 0));
  if (tokensIn(run.entries) < tokensIn(entriesIn(ofForm(parts, 'printed')))) {
    run.gaps.push(geminiGaps.at('telemetry_short', root));
  }
  const unclosed = telemetry.find(({ canProve }) => !canProve);
  if (unclosed) run.gaps.push(geminiGaps.at('gemini_attempts_unlogged', unclosed));
}

function fromLogs(run: RunEvidence, parts: GeminiPart[], root: GeminiPart): void {
  const logs = ofForm(parts, 'log');
  const printed = ofForm(parts, 'printed');
  // Of the two printed forms, only a stream says when it began.
  const stream = printed.find(({ startedAt }) => startedAt !== undefined);
  if (stream && parts.some(({ usesWeb }) => usesWeb)) {
    run.gaps.push(geminiGaps.at('stream_unsplit', stream, { purpose: 'other' }));
  }
  const sums = (run.entries = entriesIn(printed));
  if (logs.length === 0) return void run.gaps.push(geminiGaps.at('gemini_attempts_unlogged', root));

  const calls = entriesIn(logs);
  for (const sum of sums) sum.interval ??= intervalOver(calls);
  const [sideCalls, talk] = partition(sums, isSideCall);
  const logged = new Set(logs.map(({ sessionId }) => sessionId));
  const missing = logs.flatMap((log) =>
    (log.subagents ?? [])
      .filter(({ thread }) => !logged.has(thread))
      .map((scope) => geminiGaps.at('log_missing', log, scope)),
  );
  if (talk.length === 0 || !holds(talk, calls)) {
    // Under the default model, a router is asked about each prompt.
    const clues = { count: sumBy(logs, ({ prompts = 0 }) => prompts) || 1 };
    const unlogged = geminiGaps.at('gemini_side_calls_unlogged', root, { clues });
    run.gaps = run.gaps.concat(unlogged, missing, ...logs.map((it) => it.gapsIfAlone ?? []));
    run.entries = calls.concat(sideCalls);
    return;
  }

  // A result counts what the log leaves out, and the log shows what broke and that no process is absent.
  const isEqual = (test: (entry: Entry) => boolean): boolean =>
    sameCounts(totalOf(talk.filter(test)), totalOf(calls.filter(test)));
  const isOneProcess =
    printed.length === 1 && logs.length === logged.size && !logs.some((log) => log.isResumed);
  const isProved =
    root.form === 'log' &&
    missing.length === 0 &&
    parts.every(({ canProve }) => canProve) &&
    (isOneProcess || (isEqual(isOfMain) && isEqual(() => true)));
  if (!isProved) run.gaps.push(geminiGaps.at('gemini_attempts_unlogged', root));
  run.entries = withRemainders(calls, talk).concat(sideCalls);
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
      interval: intervalOver([...parts, ...own]),
    };
    return isBlank(counts) ? own : [...own, rest];
  });
}
