/** A run is one session, with its resumes and subagents. A fork is a run of its own. */
import { countsKey, fallsShort, totalOf } from '../../accounting/counts.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import { partition, unique } from '../../collections.js';
import type { Copies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { aheadOf, entriesIn, linkParts, ofForm, partsIn, twinsOf } from '../forms.js';
import { copilotGaps } from './gaps.js';
import type { CopilotPart } from './records.js';

/** The forms that state when the session began. */
const DATED: readonly unknown[] = ['log', 'store', 'usage'];

const holds = (whole: Entry[], part: Entry[]): boolean =>
  !fallsShort(totalOf(whole), totalOf(part), ['input_tokens', 'output_tokens']);
const inputOf = ({ entries }: CopilotPart): number => totalOf(entries).input_tokens ?? 0;

export function link(files: readonly ScannedFile<CopilotPart[]>[], copies: Copies): RunEvidence[] {
  const all = partsIn(files);
  if (all.some(({ sessionId }) => !sessionId)) nameSessions(all);
  return linkParts(files, copies, {
    harness: 'copilot',
    forms: ['log', 'store', 'spans', 'usage', 'stream'],
    judge(run, parts, best) {
      const dated = parts.find(({ form }) => DATED.includes(form));
      // This is the id that its usage file gets when that is audited alone.
      if (dated) run.aliases = [`session:copilot-usage-${dated.startedAt}`];
      if (best.form === 'log') fromLog(run, parts, best);
      else withoutLog(run, ofForm(parts, best.form), best);
    },
  });
}

/**
 * A usage file names no session, nor does a stream before its last line. The file has its session's
 * start time and sums, and the stream shares the ids of events and replies with its log.
 */
function nameSessions(parts: CopilotPart[]): void {
  const keysOf = ({ form, marks, replies = [], startedAt, entries }: CopilotPart): unknown[] => {
    const [start, sums] = [`start ${startedAt}`, `sums ${countsKey(totalOf(entries))}`];
    if (form === 'log') return [...marks, ...replies, start];
    if (form === 'stream') return [...marks, ...replies];
    return form === 'usage' ? [start, sums] : [form === 'store' ? start : sums];
  };
  const owners = new Map<unknown, string>();
  const logged = new Set(ofForm(parts, 'log').map(({ sessionId }) => sessionId));
  const hasLoneSpans = ofForm(parts, 'spans').some(({ sessionId }) => !logged.has(sessionId));
  // The fullest go first, so that a session's last usage file links its earlier ones.
  const sizeOf = (part: CopilotPart): number => (part.sessionId ? 2 ** 53 : inputOf(part));
  for (const part of parts.toSorted((a, b) => sizeOf(b) - sizeOf(a))) {
    const keys = keysOf(part);
    part.sessionId ||= owners.get(keys.find((key) => owners.has(key))) ?? '';
    if (!part.sessionId) {
      part.sessionId = `copilot-${part.form}-${part.marks[0] ?? part.startedAt}`;
      if (part.form === 'usage' && hasLoneSpans)
        part.gaps.push(copilotGaps.at('usage_file_unlinked', part));
    }
    for (const key of keys) if (!owners.has(key)) owners.set(key, part.sessionId);
  }
}

function fromLog(run: RunEvidence, parts: CopilotPart[], log: CopilotPart): void {
  const [logs, streams] = [ofForm(parts, 'log'), ofForm(parts, 'stream')];
  const logged = (run.entries = entriesIn(logs));
  const rewinds = logs.flatMap(({ gapsIfAlone = [] }) => gapsIfAlone);
  // The database keeps the calls that a rewind deletes from the log, but has no side questions.
  const rows = entriesIn(ofForm(parts, 'store'));
  const [questions, others] = partition(logged, ({ purpose }) => purpose === 'other');
  if (rows.length > 0 && holds(rows, others)) {
    const twins = twinsOf(rows, logged);
    run.entries = unique([...rows.map((row, at) => twins[at] ?? row), ...questions]);
  } else run.gaps.push(...rewinds);

  // A fork's usage file can include its source.
  const isAhead = ({ form, entries }: CopilotPart): boolean =>
    (form === 'spans' || (form === 'usage' && !log.isFork)) && !holds(run.entries, entries);
  const ahead = rewinds.length === 0 && (aheadOf(logs, streams) ?? parts.find(isAhead));
  if (ahead) run.gaps.push(copilotGaps.at('log_stale', ahead));

  // Only a stream shows a failed attempt, and it shows none of a compaction or a side question.
  const streamed = new Set<unknown>(streams.flatMap(({ replies = [] }) => replies));
  const isProved =
    streams.length > 0 &&
    rewinds.length === 0 &&
    logs.every(({ canProve }) => canProve) &&
    run.entries.every(({ responseId }) => streamed.has(responseId));
  if (!isProved) run.gaps.push(copilotGaps.at('copilot_attempts_unlogged', log));
}

/** `alike` are the parts of the best form that the run has. */
function withoutLog(run: RunEvidence, alike: CopilotPart[], best: CopilotPart): void {
  if (best.form === 'stream') {
    for (const stream of alike) run.gaps.push(copilotGaps.at('stream_alone', stream));
    return;
  }
  // Each usage file is a running total, so the largest holds the others.
  const used =
    best.form === 'usage' ? alike.sort((a, b) => inputOf(b) - inputOf(a)).slice(0, 1) : alike;
  run.entries = entriesIn(used);
  run.gaps.push(copilotGaps.at('copilot_side_calls_unlogged', used[0] ?? best));
}
